/* The LD_AUDIT module behind `shimprobe run`. The loader asks it about each library that it is to look for.
 * A request for one of NVIDIA's goes to the real one of that generation if that wins, and else to a drop-in.
 *
 * The loader calls it under its own lock, in a namespace with a second libc. Fallbacks and bridges
 * get their notices from the core. */
#include "base/shortage.h"
#include "discover/planner.h"
#include "discover/scan.h"
#include "os/files.h"
#include "os/process.h"
#include "report/report.h"

#include <link.h>
#include <locale.h>
#include <string.h>

static struct planner planner;
static struct list winners; /* of struct candidate */

/* The generation in a name such as libcudart.so.12.4.127. False if it is not NVIDIA's, or has no version. */
static bool identify(struct arena *arena, const char *name, enum library *library, int *generation) {
    for (const char *end = name + strlen(name); end > name; end--)
        if ((*end == '.' || *end == '\0') &&
            identify_soname(arena_slice(arena, name, end - name), library, generation))
            return true;
    *library = LIBRARY_CUDART;
    *generation = 1100; /* whose SONAME, .so.11.0, is no prefix of its file names */
    return starts_with(name, "libcudart.so.11.");
}

static bool is_nvidias(const struct module *module) {
    return !module->needs_shim && (identify_soname(module->soname, &(enum library){0}, &(int){0}) ||
                                   starts_with(module->soname, "libcudnn_"));
}

static const char *part_of_a_winner(struct arena *arena, const char *name) {
    for (size_t i = 0; i < winners.count; i++) {
        const struct candidate *winner = winners.items[i];
        for (size_t j = 0; j < winner->parts.count; j++) {
            const struct part *part = winner->parts.items[j];
            if (*part->soname && starts_with(name, part->soname) && strchr(".", name[strlen(part->soname)]))
                return part->path;
        }
        for (size_t j = 0; j < winner->companions.count; j++)
            if (starts_with(arena_format(arena, "%s.", base_name(winner->companions.items[j])),
                            arena_format(arena, "%s.", name)))
                return winner->companions.items[j];
    }
    return NULL;
}

static void learn_from_name(const char *soname) {
    enum library library = LIBRARY_DRIVER;
    int generation = 0;
    planner.assumes_gpu |= is_uncovered_soname(soname);
    if (identify_soname(soname, &library, &generation) && library == LIBRARY_CUDART &&
        planner.runtime_is_own) {
        planner.runtime_is_own = false;
        planner.plan.request.cuda = version_of_generation(generation);
    }
}

static void describe_request(enum library library, int generation) {
    struct plan *plan = &planner.plan;
    plan->request = (struct request){.cudnn = version_of_generation(abi_newest(LIBRARY_CUDNN))};
    planner.runtime_is_own = true;
    for (size_t i = 0; i < plan->modules.count; i++) {
        const struct module *module = plan->modules.items[i];
        learn_from_name(module->soname);
        for (size_t j = 0; j < module->needed.count; j++)
            learn_from_name(module->needed.items[j]);
    }
    planner.runtime_is_own &= library != LIBRARY_CUDART;
    planner.program.uses_runtime = !planner.runtime_is_own;
    if (library != LIBRARY_DRIVER &&
        !abi_same_soname(library, generation, requested_generation(&plan->request, library)))
        *(library == LIBRARY_CUDNN ? &plan->request.cudnn : &plan->request.cuda) =
            version_of_generation(generation);
}

/* With an exact match the core is never loaded, so it cannot say these. */
static void announce(const struct plan *plan, enum library library, const struct part *file) {
    struct text text = {0};
    for (size_t i = 0; winners.count == 0 && plan->settings.log >= LOG_WARN && i < plan->warnings.count;
         i++) {
        const struct diagnostic *warning = plan->warnings.items[i];
        if (is_quiet(warning->code) && plan->settings.log < LOG_INFO)
            continue;
        text_add(&text, "cudashim: ");
        add_notice(&text, NULL, warning);
        text_add(&text, "\n");
    }
    if (plan->settings.log >= LOG_INFO) {
        text_format(&text, "cudashim: %s: ", abi_libraries[library].name);
        text_add_printable(&text, file->path);
        text_add(&text, "\n");
    }
    if (text.length)
        os_write_error(text_string(&text));
    text_free(&text);
}

/* The real library's path, or NULL. */
static const char *choose(const struct link_map *requester, const char *request, enum library library,
                          int generation) {
    struct plan *plan = &planner.plan;
    struct module *asking = NULL, *asked_for = arena_alloc(&plan->arena, sizeof *asked_for);
    planner_reconsider(&planner);
    plan->modules = os_modules_beside(&plan->arena, requester, &asking);
    if (!asking || !asked_for)
        return NULL;
    /* What the requester would have found counts as the program's own. */
    *asked_for =
        (struct module){.path = request[0] == '/' ? request : asking->path, .soname = "", .needs_shim = true};
    if (request[0] != '/') {
        asked_for->rpath = asking->rpath;
        asked_for->runpath = asking->runpath;
    }
    list_add(&plan->arena, &plan->modules, asked_for);
    describe_request(library, generation);
    planner_choose(&planner, library, false);
    const struct choice *choice = &plan->choices[chosen_with(library)];
    const struct part *file = shortage_count() ? NULL : serving_file(plan, library);
    if (!file || !abi_same_soname(library, generation, choice->candidate->generation))
        return NULL;
    announce(plan, library, file);
    list_add(&plan->arena, &winners, choice->candidate);
    return file->path;
}

static const char *redirect(struct arena *scratch, const char *request, const struct link_map *requester) {
    struct module *asking = NULL;
    os_modules_beside(scratch, requester, &asking);
    if (!asking || strcmp(asking->soname, SHIM_SONAME) == 0)
        return request;
    const char *name = base_name(request), *part = part_of_a_winner(scratch, name);
    enum library library = LIBRARY_DRIVER;
    int generation = abi_newest(LIBRARY_DRIVER);
    if (part || (strcmp(name, "libcuda.so") != 0 && !identify(scratch, name, &library, &generation)))
        return part ? part : request;
    if (!planner.private_dir)
        planner_start(&planner, path_parent(scratch, os_own_path(scratch)), NULL);
    const char *real = choose(requester, arena_copy(&planner.plan.arena, request), library, generation);
    if (real || is_nvidias(asking))
        return real ? real : request;
    const char *drop_in = arena_format(&planner.plan.arena, "%s/drop-in/%s", planner.private_dir,
                                       abi_generation(library, generation)->soname);
    return os_exists(drop_in) ? drop_in : request;
}

unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    if (flag != LA_SER_ORIG || !(starts_with(base_name(name), "libcu") || starts_with(name, "libnvrtc")))
        return (char *)name;
    uselocale(
        LC_GLOBAL_LOCALE); /* The program's libc made this thread, so ours has no ctype tables on it yet. */
    struct arena scratch = {0};
    const char *answer =
        redirect(&scratch, name, (const struct link_map *)*cookie); /* NOLINT(performance-no-int-to-ptr) */
    arena_free(&scratch);
    return (char *)answer;
}
