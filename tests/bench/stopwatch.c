/*
 * stopwatch REPORT PROGRAM [ARGUMENT]...
 *
 * Runs the program, and writes its nanoseconds and its peak memory in bytes to REPORT. Linux
 * counts in a process's peak what it held before exec, so under Python nothing would ever take
 * less than Python does. A fork of this program holds less than any other needs to start.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 600,
    STATUS_NOT_RUN = 127,
    STATUS_SIGNAL = 128,
};

static long long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int fail(const char *what)
{
    perror(what);
    return STATUS_NOT_RUN;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: stopwatch REPORT PROGRAM [ARGUMENT]...\n", stderr);
        return STATUS_NOT_RUN;
    }
    long long start = nanoseconds();
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        execv(argv[2], argv + 2);
        _exit(fail(argv[2]));
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        return fail(argv[2]);
    long long elapsed = nanoseconds() - start;

    FILE *report = fopen(argv[1], "w");
    if (!report)
        return fail(argv[1]);
    fprintf(report, "%lld %lld\n", elapsed, usage.ru_maxrss * 1024LL);
    if (fclose(report) != 0)
        return fail(argv[1]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
}
