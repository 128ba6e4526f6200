/* The assembly between a call and its function: registers, unwind data and landing pads. */
#include "programs/slots.h"
#include "support/machine.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void *library, *frames[8];
static echo_function *echo;
static const struct slot *bound;
static int bindings;

static void watch(const struct slot *slot) {
    bound = slot;
    bindings++;
    backtrace(frames, COUNT(frames));
}

/* Afresh for each test, so that the slot is unbound. */
static int load(void **state) {
    (void)state;
    library = dlopen(PROGRAMS_DIR "/libslots.so", RTLD_NOW);
    if (!library)
        return -1;
    echo = (echo_function *)dlsym(library, "echo");
    *(binding_watcher **)dlsym(library, "watch_binding") = watch;
    bindings = 0;
    return 0;
}

static int unload(void **state) {
    (void)state;
    return dlclose(library);
}

static bool echoes(echo_function *function) {
    struct arguments sent;
    for (long i = 0; i < 9; i++) {
        sent.integers[i] = i + 1;
        sent.vectors[i] = (pair){100 + i, 200 + i};
    }
    const long *i = sent.integers;
    const pair *v = sent.vectors;
    struct arguments got = function(i[0], i[1], i[2], i[3], i[4], i[5], i[6], i[7], i[8], v[0], v[1], v[2],
                                    v[3], v[4], v[5], v[6], v[7], v[8]);
    bool same = true;
    for (size_t n = 0; n < 9; n++)
        same &= got.integers[n] == i[n] && got.vectors[n][0] == v[n][0] && got.vectors[n][1] == v[n][1];
    return same;
}

static void binding_keeps_every_argument_and_happens_once(void **state) {
    (void)state;
    assert_true(echoes(echo));
    assert_string_equal(bound->name, "echo");
    assert_int_equal(bound->library, 1);
    assert_int_equal(bound->generation, 1200);
    assert_true(echoes(echo));
    assert_int_equal(bindings, 1);
}

static void stack_unwinds_through_the_resolver(void **state) {
    (void)state;
    assert_true(echoes(echo));
    size_t found = 0;
    for (size_t i = 0; i < COUNT(frames); i++)
        found += frames[i] == __builtin_return_address(0);
    assert_int_equal(found, 1);
}

static int signal_from_calling(echo_function *function) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGILL, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        close(STDERR_FILENO);
        _exit(!echoes(function));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_false(WIFEXITED(status) && WEXITSTATUS(status) != 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void every_branch_lands_on_a_pad(void **state) {
    (void)state;
#ifdef __aarch64__
    if (!is_emulated() && !(getauxval(AT_HWCAP2) & HWCAP2_BTI))
        skip();
#else
    skip();
#endif
    assert_int_equal(signal_from_calling(echo), 0);
    /* The same code without its first instruction, which does nothing unless BTI is enforced. */
    assert_int_equal(signal_from_calling((echo_function *)((const char *)echo + 4)), SIGILL);
}

static void what_goes_into_programs_keeps_them_guarded(void **state) {
    (void)state;
#ifndef __aarch64__
    skip();
#endif
    const char *notes =
        output_of("readelf -n " LIB_DIR "/libcudashim_generations.a " LIB_DIR "/cudashim/drop-in/*");
    assert_true(occurrences(notes, "File: ") > 20);
    assert_int_equal(occurrences(notes, "AArch64 feature: BTI, PAC"), occurrences(notes, "File: "));
}

int main(int count, char **arguments) {
    (void)count;
    /* tools/cross/qemu turns the signing of return addresses off, for speed. */
    const char *processor = getenv("QEMU_CPU");
    if (processor && strcmp(processor, "max") != 0)
        return setenv("QEMU_CPU", "max", 1) || execv(arguments[0], arguments);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(binding_keeps_every_argument_and_happens_once, load, unload),
        cmocka_unit_test_setup_teardown(stack_unwinds_through_the_resolver, load, unload),
        cmocka_unit_test_setup_teardown(every_branch_lands_on_a_pad, load, unload),
        MACHINE_TEST(what_goes_into_programs_keeps_them_guarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
