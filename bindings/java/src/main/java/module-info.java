/** The CUDA driver API, NVRTC, nvJitLink and NVML. Run with {@code --enable-native-access=cuload}. */
module cuload {
    exports cuload;
}
