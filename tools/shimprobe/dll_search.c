#include "dll_search.h"

#include "os/process.h"
#include "os/system.h"

#include <ctype.h>
#include <string.h>

/* Lists of keys, each without ".dll" and followed by a space. A star at the end of one matches anything. */

/* The loader maps these to others: API sets, and what a manifest takes from WinSxS. */
static const char redirected[] = "api-ms-* ext-ms-* comctl32 gdiplus msvcr80 msvcp80 msvcr90 msvcp90 ";
/* Windows 10's KnownDLLs, which come from System32 whatever lies beside the program. */
static const char known[] =
    "advapi32 clbcatq combase comdlg32 coml2 difxapi gdi32 imagehlp imm32 kernel32 kernelbase msctf msvcrt "
    "normaliz nsi ntdll ole32 oleaut32 psapi rpcrt4 sechost setupapi shcore shell32 shlwapi ucrtbase user32 "
    "wldap32 ws2_32 ";
static const char rest_of_windows[] =
    "activeds authz avicap32 avifil32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 credui "
    "crypt32 cryptbase cryptnet cryptsp cryptui d2d1 d3d9 d3d10 d3d10_1 d3d11 d3d12 d3dcompiler_47 dbgcore "
    "dbgeng dbghelp dcomp ddraw devobj dhcpcsvc dinput8 directml dnsapi dsound dwmapi dwrite dxcore dxgi "
    "dxva2 "
    "esent evr fwpuclnt glu32 hid httpapi icu icuin icuuc iphlpapi ksuser ktmw32 mf mfcore mfplat "
    "mfreadwrite "
    "mmdevapi mpr msacm32 mscms mscoree msi msimg32 msvcp_win msvfw32 mswsock ncrypt netapi32 netutils "
    "ntdsapi "
    "odbc32 oleacc oledlg opengl32 pdh powrprof profapi propsys rasapi32 rstrtmgr samcli secur32 shfolder "
    "srvcli sspicli tdh uiautomationcore urlmon userenv usp10 uxtheme version wer wevtapi windowscodecs "
    "winhttp wininet winmm winscard winspool.drv wintrust winusb wlanapi wsock32 wtsapi32 xinput1_4 "
    "xinput9_1_0 xmllite ";
static const char of_visual_cpp[] = "concrt1* mfc1* msvcp1* msvcr1* vcamp1* vccorlib1* vcomp1* vcruntime1* ";
static const char of_the_driver[] = "nvapi64 nvcuda nvcuvid nvencodeapi64 nvml nvofapi64 opencl vulkan-1 ";
static const char of_a_host[] = "awt java jawt jvm libpypy* node.exe python2* python3* r ";
static const char old_pythons[] = "python2* python33 python34 python35 python36 python37 ";

static bool is_among(const char *key, const char *words) {
    size_t stem = strlen(key) - (ends_with(key, ".dll") ? strlen(".dll") : 0);
    for (size_t length = 0; *words; words += length + 1) {
        length = strcspn(words, " ");
        if (words[length - 1] == '*' ? strncmp(key, words, length - 1) == 0
                                     : length == stem && strncmp(key, words, length) == 0)
            return true;
    }
    return false;
}

bool is_of_windows(const char *key) {
    return is_among(key, redirected) || is_among(key, known) || is_among(key, rest_of_windows);
}

const char *dll_installer(const char *key) {
    return is_of_windows(key)             ? "Windows"
           : is_among(key, of_visual_cpp) ? "the Visual C++ Redistributable"
           : is_among(key, of_the_driver) ? "the graphics driver"
                                          : NULL;
}

const char *dll_taken_on_trust(const struct dll_search *search, const char *key) {
    if (search->is_library &&
        (is_among(key, of_a_host) || (search->is_for_python && starts_with(key, "vcruntime140"))))
        return "the program that loads it";
    return !search->system || is_among(key, redirected) ? dll_installer(key) : NULL;
}

static const char *lower_case(struct arena *arena, const char *name) {
    char *copy = (char *)arena_copy(arena, name);
    for (char *letter = copy; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

const char *dll_key(struct arena *arena, const char *name) {
    return lower_case(arena, strchr(name, '.') ? name : arena_format(arena, "%s.dll", name));
}

/* From names in lower case to paths. Only what is listed is ever opened, so an import cannot name a server.
 */
static json_t *listing(struct dll_search *search, const char *directory) {
    search->listings = search->listings ? search->listings : json_object();
    json_t *paths = json_object_get(search->listings, directory);
    if (paths)
        return paths;
    struct arena scratch = {0};
    struct list names = os_list_directory(&scratch, directory, "*");
    paths = json_object();
    for (size_t i = 0; i < names.count; i++)
        scratch.failed |= json_object_set_new_nocheck(
                              paths, lower_case(&scratch, names.items[i]),
                              json_string_nocheck(path_join(&scratch, directory, names.items[i]))) != 0;
    scratch.failed |= json_object_set_new_nocheck(search->listings, directory, paths) != 0;
    search->arena->failed |= scratch.failed;
    arena_free(&scratch);
    return json_object_get(search->listings, directory);
}

static const char *entry_of(struct dll_search *search, const char *directory, const char *key) {
    return directory ? arena_copy(search->arena,
                                  json_string_value(json_object_get(listing(search, directory), key)))
                     : NULL;
}

/* Adds what a relative path in lower case leads to. A step of it may be a star. */
static void add_matches(struct dll_search *search, struct list *found, const char *directory,
                        const char *pattern) {
    if (!directory || !*pattern) {
        if (directory)
            list_add(search->arena, found, directory);
        return;
    }
    size_t length = strcspn(pattern, "/");
    const char *step = arena_slice(search->arena, pattern, length),
               *rest = pattern + length + strspn(pattern + length, "/"), *key;
    json_t *all = strcmp(step, "*") == 0 ? listing(search, directory) : NULL, *path;
    json_object_foreach(all, key, path) {
        add_matches(search, found, json_string_value(path), rest);
    }
    if (!all)
        add_matches(search, found, entry_of(search, directory, step), rest);
}

/* Elsewhere than on Windows, the drives are Wine's: Z: is the whole system, and the root stands for the
 * others. */
static struct list directories_in(struct dll_search *search, const char *variable) {
    struct arena *arena = search->arena;
    struct list entries = split(arena, os_variable(variable), ";\""), directories = {0};
    for (size_t i = 0; i < entries.count; i++) {
        char *entry = entries.items[i];
        for (char *slash = entry; (slash = strchr(slash, '\\'));)
            *slash = '/';
        if (os_system.is_windows || !*entry || !starts_with(entry + 1, ":/"))
            list_add(arena, &directories, entry);
        else if (tolower((unsigned char)*entry) == 'z')
            list_add(arena, &directories, entry + strlen("z:"));
        else if (*search->root)
            add_matches(search, &directories, search->root, lower_case(arena, entry + strlen("c:/")));
    }
    return directories;
}

static struct list directories_on_path(struct dll_search *search) {
    return directories_in(search, os_system.is_windows ? "PATH" : "WINEPATH");
}

const char *windows_directory(struct dll_search *search) {
    const char *own = os_system.is_windows ? os_variable("SystemRoot") : NULL;
    return *search->root ? entry_of(search, search->root, "windows")
           : own         ? os_path(search->arena, own)
                         : NULL;
}

/* Python 3.8 and later load extensions, and what ctypes asks for, with LOAD_LIBRARY_SEARCH_DEFAULT_DIRS. */
static bool is_for_python(struct dll_search *search, const char *lower_path, const struct list *needed) {
    for (size_t i = 0; i < needed->count; i++)
        if (is_among(dll_key(search->arena, needed->items[i]), old_pythons))
            return false;
    return search->is_library &&
           (ends_with(lower_path, ".pyd") || search->site_packages || strstr(lower_path, ".whl!"));
}

/* Packages call os.add_dll_directory for the libraries that they bring. */
static void add_directories_of_package(struct dll_search *search, const char *in_site_packages) {
    static const char *const places[] = {".libs", "/.libs", "/lib"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        add_matches(search, &search->order, search->site_packages,
                    arena_format(search->arena, "%.*s%s", (int)strcspn(in_site_packages, "/"),
                                 in_site_packages, places[i]));
}

void dll_search_from(struct dll_search *search, const char *path, bool is_member, const char *machine,
                     bool is_library, const struct list *needed) {
    static const char site_packages[] = "/site-packages/";
    struct arena *arena = search->arena;
    const char *windows = windows_directory(search), *lower_path = lower_case(arena, path);
    const char *packages = is_member ? NULL : strstr(lower_path, site_packages);
    const char *for_32_bits = starts_with(machine, "32") ? entry_of(search, windows, "syswow64") : NULL;
    *search = (struct dll_search){
        arena,
        search->root,
        search->listings,
        .system = for_32_bits ? for_32_bits : entry_of(search, windows, "system32"),
        .own_directory = is_member ? NULL : path_parent(arena, path),
        .site_packages =
            packages ? arena_slice(arena, path, packages - lower_path + strlen(site_packages) - 1) : NULL,
        .is_library = is_library,
    };
    search->is_for_python = is_for_python(search, lower_path, needed);
    add_matches(search, &search->order, search->own_directory, "");
    if (packages && search->is_for_python)
        add_directories_of_package(search, packages + strlen(site_packages));
    add_matches(search, &search->order, search->system, "");
    search->before_path = search->order.count;
    if (search->is_for_python)
        return;
    add_matches(search, &search->order, windows, "system");
    add_matches(search, &search->order, windows, "");
    add_matches(search, &search->order, os_real_path(arena, "", "."), "");
    search->before_path = search->order.count;
    struct list on_path = directories_on_path(search);
    for (size_t i = 0; i < on_path.count; i++)
        list_add(arena, &search->order, on_path.items[i]);
}

void dll_search_end(struct dll_search *search) {
    json_decref(search->listings);
}

static void add_copy(struct dll_search *search, struct list *copies, const char *directory, const char *key) {
    const char *path = entry_of(search, directory, key);
    const char *real = path ? os_real_path(search->arena, "", path) : NULL;
    struct file_info info;
    /* A link keeps its name, which is what the loader knows it by. */
    if (real && os_file_info(real, &info) == 0 && info.is_regular && !list_has_string(copies, path))
        list_add(search->arena, copies, path);
}

struct list dll_copies(struct dll_search *search, const char *key) {
    struct list copies = {0};
    if (is_among(key, known))
        add_copy(search, &copies, search->system, key);
    else if (!is_among(key, redirected))
        for (size_t i = 0; i < search->order.count; i++)
            add_copy(search, &copies, search->order.items[i], key);
    return copies;
}

bool is_found_on_path(const struct dll_search *search, const char *path) {
    struct list earlier = {search->order.items, search->before_path, search->before_path};
    return !list_has_string(&earlier, path_parent(search->arena, path));
}

/* CUDA 13 moved its DLLs from bin to bin/x64, and wheels have them in bin/x86_64. */
static void find_other_places(struct dll_search *search) {
    struct list bins = directories_on_path(search), toolkits = directories_in(search, "CUDA_PATH");
    const char *windows = windows_directory(search),
               *drive = windows ? path_parent(search->arena, windows) : NULL;
    add_matches(search, &toolkits, drive, "program files/nvidia gpu computing toolkit/cuda/*");
    add_matches(search, &toolkits, search->site_packages, "nvidia/*");
    for (size_t i = 0; i < toolkits.count; i++)
        add_matches(search, &bins, toolkits.items[i], "bin");
    add_matches(search, &bins, drive, "program files/nvidia/cudnn/*/bin/*");
    for (size_t i = 0; i < bins.count; i++) {
        add_matches(search, &search->other_places, bins.items[i], "");
        add_matches(search, &search->other_places, bins.items[i], "x64");
        add_matches(search, &search->other_places, bins.items[i], "x86_64");
    }
}

struct list dll_copies_elsewhere(struct dll_search *search, const char *key, const char *needed_by) {
    struct list copies = {0};
    if (!search->other_places.count)
        find_other_places(search);
    add_copy(search, &copies, path_parent(search->arena, needed_by), key);
    for (size_t i = 0; i < search->other_places.count; i++)
        add_copy(search, &copies, search->other_places.items[i], key);
    return copies;
}
