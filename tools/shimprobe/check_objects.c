/* What checking a file has in common on all systems: reading each file once, and noting what is wrong. */
#include "binary/library_name.h"
#include "binary/pe.h"
#include "check.h"
#include "discover/inspect.h"
#include "report/names.h"

#include <string.h>

void check_find(struct check *check, enum severity severity, enum code code, struct details details) {
    add_finding(check->arena, &check->findings, diagnose(check->arena, code, details), severity, NULL);
}

const char *install_command_for(struct check *check, const char *soname) {
    enum library library = LIBRARY_DRIVER;
    int generation = 0;
    if (!soname || !identify_soname(soname, &library, &generation))
        return NULL;
    struct version version = version_of_generation(generation), cuda = check->planner.plan.request.cuda;
    bool serves_many = library == LIBRARY_CUDNN || (library == LIBRARY_CURAND && generation > 1000);
    /* No package has cuDNN 8 for CUDA 13, or cuRAND under this name for CUDA 10.0. */
    if (serves_many && library == LIBRARY_CUDNN ? cuda.major > 12 && version.major < 9
                                                : generation_of_cuda(cuda) == 1000)
        cuda = version_of_generation(1200);
    return install_command(check->arena, library, serves_many ? cuda : version, version);
}

void check_fail(struct check *check, const char *soname, enum code code, struct details details) {
    const char *command = install_command_for(check, soname);
    if (command)
        details.install =
            arena_format(check->arena, "start it with shimprobe run, or install %s: %s", soname, command);
    else if (!details.install)
        details.install = "install the version that it was built against, or use a build for this system.";
    check->has_load_error = true;
    check->run_cannot_cure |= !command;
    check_find(check, SEVERITY_ERROR, code, details);
}

enum image_status read_object(struct check *check, const char *path, struct input input, struct image *image,
                              struct object **object) {
    struct arena *arena = check->arena;
    struct image_symbols symbols;
    enum image_status status = image_read_for(arena, input, check->format, check->machine, image);
    if (status != IMAGE_OK)
        return status;
    if (!image_read_symbols(arena, image, &symbols) || !(*object = arena_alloc(arena, sizeof **object)))
        return IMAGE_DAMAGED;
    **object = (struct object){
        .file = {.path = path,
                 .soname = image->soname,
                 .rpath = image->rpath,
                 .runpath = image->runpath,
                 .needed = image->needed},
        .is_member = !input.file,
        .is_library = image->is_library,
        .opened_late = image->delayed,
        .symbols = symbols,
    };
    if (image->format == FORMAT_PE) {
        (*object)->version = pe_release(arena, image);
        read_dlls_opened_by_name(arena, *object, image);
    }
    list_add(arena, &check->objects, *object);
    return IMAGE_OK;
}

struct object *check_read(struct check *check, const char *path, struct input input, bool is_asked_about) {
    struct object *object = NULL;
    struct image image;
    enum image_status status = read_object(check, path, input, &image, &object);
    if (status != IMAGE_OK) {
        struct details details = {.path = path, .install = "the package that it came with"};
        enum code code = explain_image_status(check->arena, status, &image, &details);
        if (status == IMAGE_WRONG_FORMAT)
            details.detail = arena_format(check->arena, "is not %s", image_format_name(check->format));
        check_fail(check, is_asked_about ? NULL : base_name(path), code, details);
        return NULL;
    }
    object->is_asked_about = is_asked_about;
    if (is_asked_about)
        read_device_code(check, object, &image);
    return object;
}

bool is_too_large(const struct check *check) {
    return check->objects.count > MOST_OBJECTS || check->needs.count >= MOST_NEEDS;
}

const char *file_name_of(const struct object *object) {
    const char *name = base_name(object->file.path), *bang = object->is_member ? strrchr(name, '!') : NULL;
    return bang ? bang + 1 : name;
}

const char *describe_chain(struct arena *arena, const struct object *object) {
    struct text chain = {0};
    for (const struct object *link = object->needed_by; link; link = link->needed_by)
        text_format(&chain, "%s needed by %s", chain.length ? "," : " That is", link->file.path);
    text_add(&chain, chain.length ? "." : "");
    return arena_take(arena, &chain);
}
