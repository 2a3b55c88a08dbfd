/* Compresses a text, and gets it back through a .gz file. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>

int main(int argc, char **argv) {
    unsigned char text[4000], packed[4000], again[4000] = {0};
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (unsigned char)('a' + i * i % 7);
    z_stream stream = {
        .next_in = text, .avail_in = sizeof text, .next_out = packed, .avail_out = 4000};
    if (argc != 2 || deflateInit(&stream, 9) != Z_OK) return 1;
    if (deflate(&stream, Z_FINISH) != Z_STREAM_END || deflateEnd(&stream) != Z_OK) return 1;
    printf("zlib %s: %lu bytes, CRC %lx\n", zlibVersion(), stream.total_out,
           crc32(0, packed, (uInt)stream.total_out));

    gzFile file = gzopen(argv[1], "wb");
    gzwrite(file, text, sizeof text);
    gzclose(file);
    file = gzopen(argv[1], "rb");
    again[0] = (unsigned char)gzgetc(file);
    gzread(file, again + 1, sizeof again - 1);
    gzclose(file);
    puts(memcmp(text, again, sizeof text) ? "wrong" : "verified");
    return 0;
}
