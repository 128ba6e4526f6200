/* For a loader whose search a host can change, and whose errors name no file: finds the DLLs that a candidate
 * imports. Those from elsewhere are loaded first, by path, and one that is lacking explains a failed load. */
#include "binary/library_name.h"
#include "discover/inspect.h"
#include "os/files.h"
#include "os/modules.h"
#include "os/system.h"
#include "select/select.h"

#include <strings.h>

enum { MOST_DEPENDENCIES = 256 };

struct resolution {
    struct plan *plan;
    struct loader_search *loader;
    struct candidate *candidate;
    struct list names; /* that are provided for */
};

static bool is_provided(struct resolution *resolution, const char *name) {
    for (size_t i = 0; i < resolution->names.count; i++)
        if (os_same_name(resolution->names.items[i], name))
            return true;
    list_add(&resolution->plan->arena, &resolution->names, name);
    bool is_api_set = strncasecmp(name, "api-ms-", 7) == 0 || strncasecmp(name, "ext-ms-", 7) == 0;
    return is_api_set || is_driver_soname(name) || resolution->names.count > MOST_DEPENDENCIES;
}

static const char *loaded_file(const struct plan *plan, const char *name) {
    for (size_t i = 0; i < plan->modules.count; i++) {
        const struct module *module = plan->modules.items[i];
        if (os_same_name(module->soname, name) && !module->needs_shim)
            return module->path;
    }
    return NULL;
}

static bool is_the_systems(struct arena *arena, const char *path) {
    struct list places = os_places(arena, PLACES_BEFORE_VARIABLE, "");
    const struct place *first = places.count ? places.items[0] : NULL;
    return first &&
           os_same_file(path_parent(arena, path), path_join(arena, first->directory, first->pattern));
}

static void resolve_needs(struct resolution *resolution, const struct part *part);

static void resolve(struct resolution *resolution, const struct part *requester, const char *name) {
    struct arena *arena = &resolution->plan->arena;
    struct candidate *candidate = resolution->candidate;
    const char *beside = path_join(arena, path_parent(arena, requester->path), name);
    struct part part = {.path = loaded_file(resolution->plan, name)};
    resolution->loader->passed_over = NULL;
    if (!part.path)
        part.path = os_exists(beside) ? beside : loader_find(resolution->loader, name, requester, NULL);
    if (part.path && is_the_systems(arena, part.path))
        return;
    part.path = part.path ? part.path : resolution->loader->passed_over;
    struct details details = details_of(arena, resolution->plan, candidate);
    details.path = requester->path;
    details.name = name;
    details.install = arena_format(arena, "put a 64-bit %s beside %s", name, requester->path);
    const struct diagnostic *defect = part.path ? read_part(arena, details, &part, LIBRARY_COUNT)
                                                : diagnose(arena, CODE_MISSING_DEPENDENCY, details);
    if (defect) {
        candidate->unmet_need = candidate->unmet_need ? candidate->unmet_need : defect;
        return;
    }
    resolve_needs(resolution, &part);
    if (part.path != beside)
        list_add(arena, &candidate->companions, part.path);
}

static void resolve_needs(struct resolution *resolution, const struct part *part) {
    for (size_t i = 0; i < part->needed.count; i++)
        if (!is_provided(resolution, part->needed.items[i]))
            resolve(resolution, part, part->needed.items[i]);
}

void inspect_dependencies(struct plan *plan, struct loader_search *loader, struct candidate *candidate) {
    struct resolution resolution = {plan, loader, candidate, {0}};
    for (size_t i = 0; i < candidate->companions.count; i++)
        is_provided(&resolution, base_name(candidate->companions.items[i]));
    for (size_t i = 0; i < candidate->parts.count; i++)
        is_provided(&resolution, base_name(((const struct part *)candidate->parts.items[i])->path));
    for (size_t i = 0; i < candidate->parts.count; i++)
        resolve_needs(&resolution, candidate->parts.items[i]);
}
