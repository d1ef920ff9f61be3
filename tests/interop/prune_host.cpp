// Host code that needs what lies around .hip_fatbin: constants, unwinding tables and variables.
#include <cstdio>
#include <stdexcept>

static const char *const words[] = {"thrown", "caught"};
thread_local int calls = 1;
thread_local int zero;
static int large[5000];

[[gnu::noinline]] static void fail(int index)
{
    throw std::runtime_error(words[index + large[calls++] + zero++]);
}

extern "C" int run()
{
    try {
        fail(0);
    } catch (const std::exception &error) {
        std::printf("%s and %s\n", error.what(), words[calls - zero]);
    }
    return 0;
}
