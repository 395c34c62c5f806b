#version 120

uniform mat4 p3d_ModelViewProjectionMatrix;
uniform struct p3d_MaterialParameters {
    vec4 diffuse;
} p3d_Material;
uniform vec4 p3d_ColorScale;

attribute vec4 p3d_Vertex;

void main() {
    // What is mostly see-through casts no shadow: it is put outside the view.
    bool solid = p3d_Material.diffuse.a * p3d_ColorScale.a > 0.5;
    gl_Position = solid ? p3d_ModelViewProjectionMatrix * p3d_Vertex : vec4(2.0, 2.0, 2.0, 1.0);
}
