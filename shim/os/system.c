#include "os/system.h"

#include "os/files.h"

void add_places(struct arena *arena, struct list *places, const char *directory,
                const char *const *patterns) {
    for (; directory && os_is_absolute(os_path(arena, directory)) && *patterns; patterns++) {
        struct place *place = arena_alloc(arena, sizeof *place);
        if (place) {
            *place = (struct place){os_path(arena, directory), *patterns};
            list_add(arena, places, place);
        }
    }
}

const char *os_private_directory(struct arena *arena, const char *path) {
    const char *directory = path_parent(arena, path), *beside = path_join(arena, directory, "cudashim");
    const char *installed = path_join(arena, path_parent(arena, directory), "lib/cudashim");
    struct file_info info;
    if (os_file_info(beside, &info) == 0 && info.is_directory)
        return beside;
    return starts_with(base_name(path), "lib") ? beside : installed;
}
