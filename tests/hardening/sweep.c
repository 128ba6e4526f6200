#include "hardening/sweep.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FAILURES_SHOWN = 8, MILLISECONDS_FOR_ORPHANS = 20000 };

struct run {
    struct outcome outcome;
    struct faults faults;
    const char *cache;
    bool left_orphan;
};

static long bad_runs;

/* Over how many values N is spread: 0 for all, -1 for none. */
static long values_for(const struct sweep *sweep) {
    const char *asked = getenv("HARDENING_VALUES");
    long values = asked ? strtol(asked, NULL, 10) : sweep->runs;
#ifdef CUDASHIM_SANITIZED
    values = asked ? values : sweep->is_cold ? -1 : 1; /* A run costs ten times as much. */
#endif
    return sweep->most_runs && (values == 0 || values > sweep->most_runs) ? sweep->most_runs : values;
}

static bool orphans_end(void) {
    for (int waited = 0; waited < MILLISECONDS_FOR_ORPHANS;) {
        pid_t orphan = waitpid(-1, NULL, WNOHANG);
        if (orphan < 0)
            return errno == ECHILD;
        if (orphan == 0)
            waited += usleep(1000) == 0;
    }
    return false;
}

static struct run run_with(const struct sweep *sweep, struct fault fault, const char *cache) {
    struct run run = {.faults.fault = fault, .cache = cache};
    write_bytes("faults", &run.faults, sizeof run.faults);
    run.outcome = shell("SHIM_CACHE_DIR=%s FAULTS_FILE=faults LD_PRELOAD='" FAULTS_LIBRARY "' "
                        "ASAN_OPTIONS=verify_asan_link_order=0:exitcode=99 UBSAN_OPTIONS=exitcode=99 exec %s",
                        cache, sweep->command);
    memcpy(&run.faults, read_file("faults", NULL), sizeof run.faults);
    run.left_orphan = !orphans_end();
    return run;
}

static const char *fresh_cache(void) {
    static int serial;
    return format("cache-%d", serial++);
}

static bool names_the_shortage(const char *text) {
    static const char *const causes[] = {"out-of-memory",
                                         "out of memory",
                                         "was no memory",
                                         "cannot allocate",
                                         "Cannot allocate",
                                         "Too many open files",
                                         "trial-impossible",
                                         "temporarily unavailable", /* The self-test gives the statuses of
                                            cudart, cuBLAS and cuDNN. */
                                         " gave 2\n",
                                         " gave 3\n",
                                         " gave 4003\n"};
    for (size_t i = 0; i < COUNT(causes); i++)
        if (strstr(text, causes[i]))
            return true;
    return false;
}

/* Whether each line is one of the undisturbed run's, or a step of the workload that ran out of memory. */
static bool says_nothing_new(const char *text, const char *undisturbed) {
    for (size_t length = 0; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        const char *line = format("%.*s\n", (int)length, text);
        if (!strstr(undisturbed, line) && !strstr(line, ": no memory\n"))
            return false;
    }
    return true;
}

static const char *unsound_entry(const struct run *run, const struct run *undisturbed) {
    glob_t entries;
    const char *unsound = NULL;
    glob(format("%s/*/*", run->cache), 0, NULL, &entries);
    for (size_t i = 0; i < entries.gl_pathc; i++) {
        size_t size = 0, right_size = 0;
        const char *path = entries.gl_pathv[i], *entry = read_file(path, &size);
        const char *right = read_file(format("%s%s", undisturbed->cache, strchr(path, '/')), &right_size);
        /* One under another key is for another machine, such as one with no GPU. A dot marks a temporary
         * file. */
        if (strchr(path, '.') || (right_size && (size != right_size || memcmp(entry, right, size) != 0)))
            unsound = format("it left %s in the cache:\n%s\nin place of:\n%s", path, entry, right);
    }
    globfree(&entries);
    return unsound;
}

static bool is_same(struct outcome first, struct outcome second) {
    return first.status == second.status && strcmp(first.out, second.out) == 0 &&
           strcmp(first.err, second.err) == 0;
}

/* NULL, or what is wrong with the run. */
static const char *judge(const struct sweep *sweep, const struct run *run, const struct run *undisturbed) {
    struct outcome outcome = run->outcome, right = undisturbed->outcome;
    if (sweep->kind == FAULT_KILL && (outcome.status == 128 + SIGKILL || is_same(outcome, right)))
        return is_same(run_with(sweep, (struct fault){0}, run->cache).outcome, right)
                   ? NULL
                   : "the next run suffered from what it left";
    if (outcome.status > 2)
        return outcome.status == 128 + SIGALRM ? "it hung" : format("it ended with %d", outcome.status);
    if (run->faults.leaked_descriptors || run->faults.leaked_child || run->left_orphan)
        return run->faults.leaked_descriptors ? "it leaked a descriptor" : "it left a process behind";
    if (strstr(outcome.out, ": wrong"))
        return "it got a wrong answer and no error";
    if (sweep->kind >= FAULT_THREAD && !is_same(outcome, right))
        return "that should have cost only time";
    if (strstr(outcome.out, "loading: error") && run->faults.struck_loader)
        return NULL; /* The program's own dlopen failed. */
    bool is_whole = occurrences(outcome.out, "\n") == occurrences(right.out, "\n") &&
                    outcome.status == right.status && says_nothing_new(outcome.out, right.out) &&
                    says_nothing_new(outcome.err, right.err);
    bool quotes_loader = strstr(outcome.err, "[unloadable]") || strstr(outcome.err, "[missing-dependency]") ||
                         strstr(outcome.err, "[cpu-module-missing]") ||
                         strstr(outcome.err, "[llvm-unusable]");
    if (!is_whole && !(run->faults.struck_loader && quotes_loader) && !names_the_shortage(outcome.out) &&
        !names_the_shortage(outcome.err))
        return "the answer changed, and the true cause was not named";
    return sweep->is_cold ? unsound_entry(run, undisturbed) : NULL;
}

static void show(const struct sweep *sweep, const struct run *run, const char *problem) {
    static const char *const kinds[FAULT_KIND_COUNT] = {"allocation", "open",      "spawn",
                                                        "thread",     "full disk", "kill"};
    struct fault fault = run->faults.fault;
    fault.is_traced = true;
    write_file("stack", "");
    run_with(sweep, fault, sweep->is_cold ? fresh_cache() : run->cache);
    print_error("%s, with %s %ld%s%s: %s\n", sweep->command, kinds[fault.kind], fault.nth,
                fault.lasts ? " and all later" : "", fault.in_helpers ? " of its helpers" : "", problem);
    print_error("%.1000s", run->outcome.out);
    print_error("%.1000s", run->outcome.err);
    fputs(read_file("stack", NULL), stderr);
}

void run_sweep(struct sweep sweep) {
    long most = values_for(&sweep);
    if (most < 0)
        return;
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    struct fault fault = {.kind = sweep.kind, .in_helpers = sweep.in_helpers};
    struct run undisturbed = run_with(&sweep, fault, fresh_cache());
    if (!sweep.is_cold)
        undisturbed = run_with(&sweep, fault, undisturbed.cache);
    const char *problem = judge(&sweep, &undisturbed, &undisturbed);
    if (problem || strstr(undisturbed.outcome.out, ": no memory") ||
        strstr(undisturbed.outcome.out, ": error") || names_the_shortage(undisturbed.outcome.err))
        fail_msg("%s fails undisturbed: %s\n%s%s", sweep.command, problem ? problem : "",
                 undisturbed.outcome.out, undisturbed.outcome.err);
    long total = undisturbed.faults.seen;
    long stride = most ? (total + most - 1) / most : 1, failures = 0, runs = 0;
    assert_true(total > 0);
    for (fault.nth = (stride + 1) / 2; fault.nth <= total; fault.nth += stride)
        for (int lasts = 0; lasts < (sweep.kind == FAULT_KILL ? 1 : 2); lasts++, runs++) {
            fault.lasts = lasts;
            struct run run = run_with(&sweep, fault, sweep.is_cold ? fresh_cache() : undisturbed.cache);
            problem = judge(&sweep, &run, &undisturbed);
            if (problem && failures++ < MOST_FAILURES_SHOWN)
                show(&sweep, &run, problem);
        }
    print_message("%s: %ld calls, %ld runs, %ld bad\n", sweep.command, total, runs, failures);
    bad_runs += failures;
}

int sweeps_end(void **state) {
    long bad = bad_runs;
    bad_runs = 0;
    return machine_end(state) || bad;
}
