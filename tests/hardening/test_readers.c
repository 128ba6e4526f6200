/* The readers of files, on every cut and on a wrong value in every byte of the headers and tables. Each input
 * has a block of its own size, so that a sanitizer sees any overrun. */
#include "binary/fatbin.h"
#include "binary/library_name.h"
#include "binary/loader_cache.h"
#include "binary/pe.h"
#include "shimprobe/pe_builder.h"

static const unsigned char wrong_values[] = {0x00, 0x01, 0x7f, 0xff};

/* Calls `read` with the whole file, each cut of it, and each damaged copy. Gives how many it refused. */
static size_t count_refusals(const void *intact, size_t size, size_t examined,
                             bool (*read)(const unsigned char *, size_t)) {
    size_t refusals = 0;
    assert_true(read(intact, size));
    unsigned char *copy = malloc(size);
    assert_non_null(copy);
    for (size_t at = 0; at < examined && at < size; at++) {
        refusals += !read(memcpy(copy + size - at, intact, at), at);
    }
    memcpy(copy, intact, size);
    for (size_t at = 0; at < examined && at < size; at++) {
        unsigned char right = copy[at];
        for (size_t i = 0; i < COUNT(wrong_values); i++) {
            copy[at] = wrong_values[i];
            refusals += copy[at] != right && !read(copy, size);
        }
        copy[at] = right;
    }
    free(copy);
    return refusals;
}

static void check_symbols(const struct image_symbols *symbols, size_t size) {
    for (size_t i = 0; i < symbols->count; i++) {
        const struct image_symbol *symbol = &symbols->items[i];
        assert_true(strlen(symbol->name) < size);
        if (symbols->pe_exports && symbol->is_defined && symbol->name[0] != '#')
            assert_non_null(pe_find_export(symbols, symbol->name));
    }
}

static bool read_image(const unsigned char *bytes, size_t size) {
    struct arena arena = {0};
    struct image image;
    struct image_symbols symbols;
    uint64_t offset = 0, length = 0;
    enum image_status status = image_read_any(&arena, (struct input){.memory = bytes, .size = size}, &image);
    assert_true(status != IMAGE_TRUNCATED || image.expected_size > size);
    bool is_whole = status == IMAGE_OK && image_read_symbols(&arena, &image, &symbols);
    if (is_whole) {
        assert_true(image.expected_size <= size);
        check_symbols(&symbols, size);
        if (image_find_section(&arena, &image, image.format == FORMAT_PE ? ".rdata" : ".text", &offset,
                               &length))
            assert_true(offset <= size && length <= size - offset);
        const char *release = image.format == FORMAT_PE ? pe_release(&arena, &image) : NULL;
        assert_true(!release || strspn(release, "0123456789.") == strlen(release));
    }
    arena_free(&arena);
    return is_whole;
}

/* A small library, so that every byte can have its turn. */
static void elf_files(void **state) {
    (void)state;
    static const char *const hashes[] = {"gnu", "sysv"};
    write_file("library.c", "int puts(const char *);\nint f(void) { return puts(\"\"); }\n");
    write_file("versions", "V1 { global: f; };\n");
    for (size_t i = 0; i < COUNT(hashes); i++) {
        size_t size = 0;
        output_of("cc -shared -fPIC -s -nostartfiles -o library library.c -Wl,-soname,libf.so,-rpath,/a,"
                  "--version-script=versions,--hash-style=%s,--build-id=none,-z,noseparate-code,-z,norelro,"
                  "-z,max-page-size=64,-z,common-page-size=64",
                  hashes[i]);
        const char *bytes = read_file("library", &size);
        assert_true(count_refusals(bytes, size, i ? 1024 : size, read_image) > 1024);
    }
}

static void pe_files(void **state) {
    (void)state;
    static const unsigned machines[] = {PE_X86_64, PE_X86};
    for (size_t i = 0; i < COUNT(machines); i++) {
        size_t size = 0;
        put_pe("nvcuda.dll", .machine = machines[i], .exports = "f g=b.h #", .imports = "b.dll:h,#9",
               .delayed = "c.dll:#4", .version = {32, 0, 15, 8088},
               .description = "A Driver, Version 580.88 ");
        const char *bytes = read_file("nvcuda.dll", &size);
        assert_true(count_refusals(bytes, size, i ? 1024 : 2048, read_image) > 1024);
    }
}

static bool read_section(const unsigned char *bytes, size_t size) {
    struct fatbin_range section = {bytes, size}, entries;
    struct fatbin_entry entry;
    bool has_ptx = false;
    while (fatbin_next_container(&section, &entries) == FATBIN_FOUND) {
        has_ptx |= fatbin_entries_have_ptx(entries);
        while (fatbin_next_entry(&entries, &entry) == FATBIN_FOUND)
            assert_true(entry.payload.data >= bytes &&
                        entry.payload.size <= (size_t)(bytes + size - entry.payload.data));
    }
    return has_ptx;
}

static void fat_binaries(void **state) {
    (void)state;
    /* Padding, a container, and two entries of 64 bytes and 8 of payload; the second is PTX packed by zstd.
     */
    static const uint64_t section[] = {0,
                                       0x00100001BA55ED50,
                                       144,
                                       0x4000000002,
                                       8,
                                       0,
                                       0x4b00000000,
                                       0,
                                       0,
                                       0,
                                       0,
                                       1,
                                       0x4000000001,
                                       8,
                                       5,
                                       0x4b00080005,
                                       0,
                                       0x8000,
                                       0,
                                       99,
                                       2};
    assert_true(count_refusals(section, sizeof section, sizeof section, read_section) > sizeof section);
}

static void wrappers_lead_to_every_linked_container(void **state) {
    (void)state;
    static const uint64_t empty[] = {0x00100001BA55ED50, 0}, damaged[] = {0, 0};
    const void *linked[] = {damaged, empty, NULL};
    struct {
        uint32_t magic, version;
        const void *container, **linked;
    } wrapper = {0x466243B1, 2, empty, linked};
    static const struct {
        uint32_t version;
        enum fatbin_step steps[4];
    } cases[] = {{1, {FATBIN_FOUND, FATBIN_END}},
                 {2, {FATBIN_FOUND, FATBIN_DAMAGED, FATBIN_FOUND, FATBIN_END}},
                 {3, {FATBIN_DAMAGED, FATBIN_END}}};
    struct fatbin_range entries;
    for (size_t i = 0; i < COUNT(cases); i++) {
        wrapper.version = cases[i].version;
        for (size_t step = 0, position = 0; step < COUNT(cases[i].steps); step++)
            assert_int_equal(fatbin_wrapper_next(&wrapper, &position, &entries), cases[i].steps[step]);
    }
    assert_false(fatbin_is_wrapper(NULL) || fatbin_is_wrapper(empty) ||
                 fatbin_open_container(NULL, &entries));
}

static bool read_loader_cache(const unsigned char *bytes, size_t size) {
    struct arena arena = {0};
    struct list entries = loader_cache_read(&arena, (const char *)bytes, size);
    const struct loader_cache_entry *entry = entries.count ? entries.items[0] : NULL;
    assert_true(!entry || entry->path + strlen(entry->path) < (const char *)bytes + size);
    bool is_right = entry && strcmp(entry->name, "a.so") == 0 && strcmp(entry->path, "/a.so") == 0;
    arena_free(&arena);
    return is_right;
}

/* Before glibc 2.32 an older table came first. */
static void loader_caches_of_both_formats(void **state) {
    (void)state;
    static const struct {
        char old_magic[12];
        uint32_t old_count, old_entry[4];
        char magic[20];
        uint32_t count, rest[6], flags, name, path, rest_of_entry[3];
        char strings[8];
    } cache = {"ld.so-1.7.0",     1, .magic = "glibc-ld.so.cache1.1", 1, .flags = 0x303, 73, 72,
               .strings = "/a.so"};
    assert_true(count_refusals(&cache, sizeof cache, sizeof cache, read_loader_cache) > sizeof cache);
    assert_true(read_loader_cache((const unsigned char *)&cache + 32, sizeof cache - 32));
}

static void names_say_which_library_and_release(void **state) {
    (void)state;
    static const char *const strangers[] = {
        "libcudart_static.a", "libcudart.so.12.bak",  "libcudart.sox",    "libcudart.so12",
        "cudart64_12.dll",    "libcudadebugger.so.1", "libcublasLt.so.12"};
    for (size_t i = 0; i < COUNT(strangers); i++)
        assert_int_equal(library_named(strangers[i]), LIBRARY_COUNT);
    assert_string_equal(release_in_name("libcudart.so.12.4.127", LIBRARY_CUDART), "12.4.127");
    assert_string_equal(release_in_name("libcudart.so", LIBRARY_CUDART), "");
    assert_true(is_uncovered_soname("NPPC64_12.DLL") && is_uncovered_soname("libnppc.so.12"));
    assert_false(is_uncovered_soname("NppExport.dll"));
}

static void foreign_processors_are_named(void **state) {
    (void)state;
    static const struct {
        unsigned char class, machine;
        const char *name;
    } cases[] = {{1, 3, "32-bit x86"},
                 {1, 62, "32-bit x86"},
                 {1, 40, "32-bit Arm"},
                 {1, 183, "32-bit Arm"},
                 {2, 21, "POWER"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct arena arena = {0};
        struct image image;
        const unsigned char header[64] = {0x7f, 'E', 'L', 'F', cases[i].class, 1, [18] = cases[i].machine};
        assert_int_equal(image_read(&arena, (struct input){.memory = header, .size = sizeof header}, &image),
                         IMAGE_FOREIGN);
        assert_string_equal(image.machine, cases[i].name);
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        MACHINE_TEST(elf_files),
        MACHINE_TEST(pe_files),
        MACHINE_TEST(fat_binaries),
        MACHINE_TEST(wrappers_lead_to_every_linked_container),
        MACHINE_TEST(loader_caches_of_both_formats),
        MACHINE_TEST(names_say_which_library_and_release),
        MACHINE_TEST(foreign_processors_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
