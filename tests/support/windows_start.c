/* Stands in for Microsoft's start-up code: runs the constructors, main, and the exit handlers. */
typedef void function(void);

int main(int count, char **arguments);
void exit(int status);
int atexit(function *handler);
void start(void);

__attribute__((section(".CRT$XCA"))) function *const before_constructors = 0;
__attribute__((section(".CRT$XCZ"))) function *const after_constructors = 0;

static function *handlers[16];
static int handler_count;

int atexit(function *handler)
{
    handlers[handler_count++] = handler;
    return 0;
}

void start(void)
{
    for (function *const *volatile at = &before_constructors; at != &after_constructors; at++) {
        if (*at)
            (*at)();
    }
    int status = main(0, 0);
    while (handler_count)
        handlers[--handler_count]();
    exit(status);
}
