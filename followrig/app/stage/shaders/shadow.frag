#version 120

void main() {
    gl_FragColor = vec4(1.0);  // only the depth is kept
}
