#version 120

uniform struct p3d_MaterialParameters {
    vec4 diffuse;  // Panda3D's: the base colour times (1 - metallic), or white with no material
    vec4 baseColor;
    vec4 emission;
    float roughness;
    float metallic;
} p3d_Material;
uniform vec4 p3d_ColorScale;
uniform sampler2D p3d_TextureModulate[1];
uniform sampler2D p3d_TextureEmission[1];

uniform sampler2DShadow shadow_map;
uniform mat4 to_shadow;
uniform vec2 shadow_texel;  // its size in the map, and in metres
uniform vec3 up, to_sun, sun, sky_light, bounce_light, horizon, eye;
uniform float haze_start;

varying vec3 position;
varying vec3 normal;
varying vec4 color;
varying vec2 uv;

float sunlit(vec3 n) {
    // Stepping off the surface by more than the filter's reach keeps it from shading itself.
    vec3 at = (to_shadow * vec4(position + (2.2 * n + to_sun) * shadow_texel.y, 1.0)).xyz;
    vec2 a = vec2(1.1, 0.4) * shadow_texel.x, b = vec2(-a.y, a.x);
    float lit = shadow2D(shadow_map, vec3(at.xy + a, at.z)).r
        + shadow2D(shadow_map, vec3(at.xy - a, at.z)).r
        + shadow2D(shadow_map, vec3(at.xy + b, at.z)).r
        + shadow2D(shadow_map, vec3(at.xy - b, at.z)).r;
    vec3 edge = abs(at - 0.5);
    return mix(lit / 4.0, 1.0, smoothstep(0.46, 0.5, max(edge.z, max(edge.x, edge.y))));
}

void main() {
    vec4 surface = p3d_Material.diffuse;
    surface.rgb += p3d_Material.baseColor.rgb * p3d_Material.metallic;
    surface *= color * p3d_ColorScale * texture2D(p3d_TextureModulate[0], uv);
    // glTF's colours are linear. With no base colour this is an ordinary Panda3D model, in sRGB.
    if (p3d_Material.baseColor.a == 0.0) surface.rgb = pow(surface.rgb, vec3(2.2));

    vec3 view = normalize(eye - position);
    // A mesh with no normals is shaded flat.
    vec3 flat_normal = cross(dFdx(position), dFdy(position));
    vec3 n = normalize(length(normal) > 1e-8 ? (gl_FrontFacing ? normal : -normal) : flat_normal);
    vec3 direct = sun * max(dot(n, to_sun), 0.0) * sunlit(n);
    vec3 light = surface.rgb * (direct + mix(bounce_light, sky_light, 0.5 + 0.5 * dot(n, up)));

    float gloss = 1.0 - p3d_Material.roughness;
    float highlight = pow(max(dot(n, normalize(view + to_sun)), 1e-4), 4.0 + 120.0 * gloss * gloss);
    float rim = pow(1.0 - min(abs(dot(n, view)), 0.999), 4.0);
    light += gloss * gloss * (1.2 * highlight * direct + 0.6 * rim * sky_light);
    light += p3d_Material.emission.rgb * texture2D(p3d_TextureEmission[0], uv).rgb;

    light -= max(light - 0.8, 0.0) * 0.5;  // a shoulder, so that bright faces keep their shape
    float haze = 1.0 - exp(-0.6 * max(distance(eye, position) / haze_start - 1.0, 0.0));
    gl_FragColor = vec4(pow(mix(light, horizon, haze), vec3(1.0 / 2.2)), surface.a);
}
