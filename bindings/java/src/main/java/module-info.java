/** The CUDA driver API. Run with {@code --enable-native-access=cuload}. */
module cuload {
    exports cuload;
}
