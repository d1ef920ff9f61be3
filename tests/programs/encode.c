/* encode zstd|zlib FILE: compresses to standard output, for tests that assemble containers. */
#include <zlib.h>
#include <zstd.h>

#include "check.h"

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t size;
    unsigned char *data = read_file(argv[2], &size);
    uLongf stored_size = 2 * size + 100;
    unsigned char *stored = malloc(stored_size);
    CHECK(stored != NULL);
    if (equal(argv[1], "zlib"))
        CHECK(compress(stored, &stored_size, data, size) == Z_OK);
    else
        stored_size = ZSTD_compress(stored, stored_size, data, size, 3);
    CHECK(!ZSTD_isError(stored_size) && fwrite(stored, 1, stored_size, stdout) == stored_size);
    free(stored);
    free(data);
    return 0;
}
