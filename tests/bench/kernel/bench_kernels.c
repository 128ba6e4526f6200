/* bench_kernels [PART_OF_A_TITLE [CONTESTANTS]]
 *
 * Times each workload on each contestant, in turns, after checking its numbers against those of the C. The
 * contestants are jit, unchecked, interpreter and pocl. OTHER_POCL may name a second PoCL's library. */
#include "../figure.h"
#include "workloads.h"

#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { NATIVE, JIT, UNCHECKED, INTERPRETER, FIRST_POCL, ENTRANTS = FIRST_POCL + 4, TURNS = 7 };

struct entrant {
    struct contestant contestant;
    const char *opencl_library;
    char description[32]; /* "" if it is not there */
    pid_t process;
    int socket;
};

struct command {
    const struct workload *workload;
    bool checks;
};

static float *inputs, *weights, *expected, *got;

void fail(const char *what, const char *why) {
    printf("%s: %s\n", what, why);
    exit(1);
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

/* The best of as many runs as start in 20 ms. */
static double take_turn(const struct contestant *contestant, const struct workload *workload) {
    double best = INFINITY;
    for (double start = milliseconds(), before = start; before < start + 20;) {
        contestant->run(workload);
        double after = milliseconds();
        best = fmin(best, after - before);
        before = after;
    }
    return best;
}

static _Noreturn void serve(struct entrant *entrant, int socket) {
    const struct contestant *contestant = &entrant->contestant;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (entrant->opencl_library)
        setenv("OCL_ICD_VENDORS", entrant->opencl_library, 1);
    const char *description = contestant->open(contestant->setting, inputs, weights);
    snprintf(entrant->description, sizeof entrant->description, "%s", description ? description : "");
    send(socket, entrant->description, sizeof entrant->description, 0);
    for (struct command command; description && recv(socket, &command, sizeof command, 0) > 0;) {
        double result = !command.checks                         ? take_turn(contestant, command.workload)
                        : contestant->prepare(command.workload) ? 0
                                                                : INFINITY;
        if (command.checks && result == 0) {
            contestant->run(command.workload);
            contestant->fetch(command.workload, got);
        }
        send(socket, &result, sizeof result, 0);
    }
    _exit(0);
}

static void enter(struct entrant *entrant) {
    int ends[2];
    fflush(stdout);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 || (entrant->process = fork()) < 0)
        fail(entrant->contestant.name, "it cannot be started");
    close(ends[entrant->process ? 1 : 0]);
    if (!entrant->process)
        serve(entrant, ends[1]);
    entrant->socket = ends[0];
    if (recv(ends[0], entrant->description, sizeof entrant->description, 0) <= 0)
        fail(entrant->contestant.name, "it died");
}

/* Its threads are stopped between its turns, lest they spin through those of the others. */
static double ask(const struct entrant *entrant, struct command command) {
    double result = 0;
    kill(entrant->process, SIGCONT);
    if (send(entrant->socket, &command, sizeof command, MSG_NOSIGNAL) <= 0 ||
        recv(entrant->socket, &result, sizeof result, 0) <= 0)
        fail(entrant->contestant.name, "it died");
    kill(entrant->process, SIGSTOP);
    return result;
}

static bool is_right(const struct workload *workload) {
    if (workload->counts)
        return memcmp(got, expected, workload->outputs * sizeof(uint32_t)) == 0;
    float largest = 0;
    for (size_t i = 0; i < workload->outputs; i++)
        largest = fmaxf(largest, fabsf(expected[i]));
    for (size_t i = 0; i < workload->outputs; i++)
        if (!(fabsf(got[i] - expected[i]) <= 2e-5F * largest))
            return false;
    return largest > 0;
}

static int ascending(const void *first, const void *second) {
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

/* Medians over the turns; infinite for those that do not take part. */
static void race(const struct entrant *entrants, const struct workload *workload, double *medians) {
    double times[ENTRANTS][TURNS];
    for (int i = 0; i < ENTRANTS; i++) {
        medians[i] =
            entrants[i].description[0] ? ask(&entrants[i], (struct command){workload, true}) : INFINITY;
        if (i == NATIVE)
            memcpy(expected, got, workload->outputs * sizeof *got);
        if (medians[i] == 0 && !is_right(workload)) {
            printf("note\t%s (%s) gets %s wrong\n", entrants[i].description, entrants[i].contestant.setting,
                   workload->title);
            medians[i] = INFINITY;
            if (i < FIRST_POCL)
                fail(workload->title, "wrong numbers");
        }
    }
    for (int turn = 0; turn < TURNS; turn++)
        for (int i = 0; i < ENTRANTS; i++)
            times[i][turn] =
                medians[i] == 0 ? ask(&entrants[i], (struct command){workload, false}) : INFINITY;
    for (int i = 0; i < ENTRANTS; i++) {
        qsort(times[i], TURNS, sizeof times[i][0], ascending);
        medians[i] = times[i][TURNS / 2];
    }
}

static void print_row(const char *title, const char *kind, double ours, double peer, const char *peer_name) {
    char name[128];
    snprintf(name, sizeof name, "%s, %s", title, kind);
    if (isfinite(ours) && isfinite(peer))
        print_figure(name, "ms", ours, peer, peer_name);
}

/* Adds the logarithms of the ratios to C to `logs`, with the best PoCL's in the place of the first. */
static void report(const struct entrant *entrants, const char *title, double *times, double *logs) {
    int best = FIRST_POCL;
    for (int i = FIRST_POCL; i < ENTRANTS; i++)
        best = times[i] < times[best] ? i : best;
    times[FIRST_POCL] = times[best];
    print_row(title, "JIT", times[JIT], times[NATIVE], "OpenMP C");
    print_row(title, "JIT against PoCL", times[JIT], times[best], entrants[best].description);
    print_row(title, "JIT unchecked", times[UNCHECKED], times[NATIVE], "OpenMP C");
    print_row(title, "interpreter", times[INTERPRETER], times[NATIVE], "OpenMP C");
    fprintf(stderr, "%-26s C %7.3f ms", title, times[NATIVE]);
    for (int i = JIT; i <= FIRST_POCL; i++) {
        logs[i] += log(times[i] / times[NATIVE]);
        if (isfinite(times[i]))
            fprintf(stderr, "  %s %6.2f", entrants[i].contestant.name, times[i] / times[NATIVE]);
    }
    fputc('\n', stderr);
}

static void make_numbers(void) {
    inputs = mmap(NULL, (3 * (size_t)INPUT_FLOATS + WEIGHT_FLOATS) * sizeof(float), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (inputs == MAP_FAILED)
        fail("the inputs", "out of memory");
    weights = inputs + INPUT_FLOATS;
    expected = weights + WEIGHT_FLOATS;
    got = expected + INPUT_FLOATS;
    uint64_t state = 1;
    for (float *number = inputs; number < expected; number++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        *number = (float)(int32_t)(state >> 32) * 0x1p-29F;
    }
}

static struct entrant entrants[ENTRANTS];

static void dismiss(void) {
    for (int i = 0; i < ENTRANTS; i++)
        if (entrants[i].process > 0 && kill(entrants[i].process, SIGKILL) == 0)
            waitpid(entrants[i].process, NULL, 0);
}

static void enter_all(const char *wanted) {
    static const char *const names[] = {"c", "jit", "unchecked", "interpreter"};
    static const char *const settings[] = {"", "compile", "compile,unchecked", "interpret"};
    static const char *const builds[] = {"-cl-mad-enable", "-cl-mad-enable -cl-std=CL3.0 -DSUB_GROUPS"};
    for (int i = 0; i < ENTRANTS; i++) {
        struct entrant *entrant = &entrants[i];
        bool is_other = i >= FIRST_POCL + 2;
        entrant->contestant = i == NATIVE      ? native_contestant
                              : i < FIRST_POCL ? shim_contestant
                                               : opencl_contestant;
        entrant->contestant.name = i < FIRST_POCL ? names[i] : "pocl";
        entrant->contestant.setting = i < FIRST_POCL ? settings[i] : builds[(i - FIRST_POCL) % 2];
        entrant->opencl_library = is_other ? getenv("OTHER_POCL") : NULL;
        if ((i == NATIVE || !wanted || strstr(wanted, entrant->contestant.name)) &&
            (!is_other || entrant->opencl_library))
            enter(entrant);
    }
}

int main(int count, char **arguments) {
    make_numbers();
    enter_all(count > 2 ? arguments[2] : NULL);
    atexit(dismiss);
    double logs[ENTRANTS] = {0}, times[ENTRANTS], raced = 0;
    for (const struct workload *workload = workloads; workload < workloads + workload_count; workload++)
        if (count < 2 || strstr(workload->title, arguments[1])) {
            race(entrants, workload, times);
            report(entrants, workload->title, times, logs);
            raced++;
        }
    static const char *const titles[] = {"", "the JIT", "the JIT unchecked", "the interpreter",
                                         "the better PoCL"};
    printf("note\tTime against OpenMP C, geometric mean");
    for (int i = JIT, said = 0; i <= FIRST_POCL; i++)
        if (isfinite(logs[i] / raced))
            printf("%s %s %.2f", said++ ? "," : ":", titles[i], exp(logs[i] / raced));
    printf(entrants[JIT].description[0] ? ". The JIT used %s.\n" : ". No LLVM was used.\n",
           entrants[JIT].description);
    return 0;
}
