#include "os/files.h"

#include "base/shortage.h"
#include "os/windows/wide.h"

#include <ctype.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, LARGEST_READ = 1 << 30 };

static const int64_t ticks_before_1970 = 116444736000000000;

const char *os_path(struct arena *arena, const char *typed) {
    char *path = (char *)arena_copy(arena, typed);
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    if (starts_with(path, "//?/UNC/"))
        return arena_format(arena, "/%s", path + strlen("//?/UNC"));
    return starts_with(path, "//?/") && path[4] && path[5] == ':' ? path + strlen("//?/") : path;
}

bool os_is_absolute(const char *path) {
    return starts_with(path, "//") || (isalpha((unsigned char)path[0]) && starts_with(path + 1, ":/"));
}

bool os_same_name(const char *first, const char *second) {
    return _stricmp(first, second) == 0;
}

/* Gives 0 or an errno. Directories open too. */
static int open_handle(const char *path, DWORD access, HANDLE *handle) {
    struct arena scratch = {0};
    const wchar_t *wide = wide_path(&scratch, path);
    DWORD mode = forbid_dialogs();
    /* A path may lead to a pipe, whose server must not get to act as this user. */
    *handle = CreateFileW(wide, access, SHARE_ALL, NULL, OPEN_EXISTING,
                          FILE_FLAG_BACKUP_SEMANTICS | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL);
    allow_dialogs(mode);
    int error = *handle != INVALID_HANDLE_VALUE ? 0 : scratch.failed ? ENOMEM : errno_of(GetLastError());
    arena_free(&scratch);
    return note_shortage(error);
}

static bool token_has(HANDLE token, TOKEN_INFORMATION_CLASS kind, PSID owner) {
    struct {
        PSID sid; /* how both TOKEN_USER and TOKEN_OWNER begin */
        char rest[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } answer;
    return GetTokenInformation(token, kind, &answer, sizeof answer, &(DWORD){0}) &&
           EqualSid(answer.sid, owner);
}

/* What an administrator creates belongs to the group, which is then the token's default owner. */
static bool is_mine(HANDLE handle) {
    _Alignas(8) char descriptor[sizeof(SECURITY_DESCRIPTOR) + SECURITY_MAX_SID_SIZE];
    PSID owner = NULL;
    HANDLE token = NULL;
    if (!GetKernelObjectSecurity(handle, OWNER_SECURITY_INFORMATION, descriptor, sizeof descriptor,
                                 &(DWORD){0}) ||
        !GetSecurityDescriptorOwner(descriptor, &owner, &(BOOL){0}) || !owner ||
        !OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token))
        return false;
    bool mine = token_has(token, TokenUser, owner) || token_has(token, TokenOwner, owner);
    CloseHandle(token);
    return mine;
}

static int64_t nanoseconds(LARGE_INTEGER ticks) {
    return (int64_t)(((uint64_t)ticks.QuadPart - ticks_before_1970) * 100);
}

/* On ReFS, and so on a Dev Drive, only the longer number is unique. */
static uint64_t number_of(HANDLE handle, const BY_HANDLE_FILE_INFORMATION *facts) {
    FILE_ID_INFO longer;
    uint64_t halves[2] = {(uint64_t)facts->nFileIndexHigh << 32 | facts->nFileIndexLow, 0};
    if (GetFileInformationByHandleEx(handle, FileIdInfo, &longer, sizeof longer))
        memcpy(halves, &longer.FileId, sizeof halves);
    return halves[0] + halves[1] * 0x9e3779b97f4a7c15;
}

static int read_info(HANDLE handle, struct file_info *info) {
    BY_HANDLE_FILE_INFORMATION facts;
    FILE_BASIC_INFO times;
    if (GetFileType(handle) != FILE_TYPE_DISK)
        return 0;
    if (!GetFileInformationByHandle(handle, &facts) ||
        !GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times))
        return errno_of(GetLastError());
    *info = (struct file_info){
        .is_directory = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY,
        .is_regular = !(facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY),
        .is_mine = is_mine(handle),
        .device = facts.dwVolumeSerialNumber,
        .inode = number_of(handle, &facts),
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        .modified_ns = nanoseconds(times.LastWriteTime),
        .changed_ns = nanoseconds(times.ChangeTime),
    };
    return 0;
}

int os_file_info(const char *path, struct file_info *info) {
    HANDLE handle = NULL;
    *info = (struct file_info){0};
    int error = open_handle(path, FILE_READ_ATTRIBUTES | READ_CONTROL, &handle);
    if (error == EACCES)
        error = open_handle(path, FILE_READ_ATTRIBUTES, &handle);
    if (error)
        return error;
    error = read_info(handle, info);
    CloseHandle(handle);
    if (!error && info->inode == 0) /* Some network drives number no file. */
        info->inode = hash_string(path);
    return error;
}

const char *os_error_text(struct arena *arena, int error) {
    return arena_copy(arena, strerror(error)); /* Its buffer is the thread's own here. */
}

const char *os_real_path(struct arena *arena, const char *root, const char *path) {
    (void)root; /* A junction names its drive, so none can be taken from a root. */
    HANDLE handle = NULL;
    int error = open_handle(path, FILE_READ_ATTRIBUTES, &handle);
    arena->failed |= error == ENOMEM;
    if (error)
        return NULL;
    DWORD room = GetFinalPathNameByHandleW(handle, NULL, 0, 0) + 1;
    wchar_t *real = arena_alloc(arena, room * sizeof *real);
    DWORD length = real ? GetFinalPathNameByHandleW(handle, real, room, 0) : 0;
    CloseHandle(handle);
    /* RAM disks and some network drives cannot tell. */
    return narrow_path(arena, length && length < room ? real : wide_path(arena, path));
}

const char *os_real_path_beside(struct arena *arena, const char *directory, const char *name) {
    const char *real = os_real_path(arena, "", path_join(arena, directory, name));
    return real && os_same_name(path_parent(arena, real), directory) ? real : NULL;
}

static bool matches_one(const char **pattern, char character) {
    const char *at = *pattern;
    if (at[0] == '[' && strlen(at) >= strlen("[a-z]") && at[2] == '-') {
        *pattern += strlen("[a-z]");
        return character >= at[1] && character <= at[3];
    }
    *pattern += *at != '\0';
    return *at == '?' || tolower((unsigned char)*at) == tolower((unsigned char)character);
}

/* Windows' own matching also tries the short names, and has no ranges. */
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *resume = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
        } else if (matches_one(&pattern, *name)) {
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

struct list os_list_unsorted(struct arena *arena, const char *directory, const char *pattern) {
    struct list names = {0};
    WIN32_FIND_DATAW entry;
    const char *start = arena_format(arena, "%.*s*", (int)strcspn(pattern, "*?["), pattern);
    const wchar_t *search = wide_path(arena, path_join(arena, directory, start));
    DWORD mode = forbid_dialogs();
    HANDLE stream = FindFirstFileExW(search, FindExInfoBasic, &entry, FindExSearchNameMatch, NULL, 0);
    allow_dialogs(mode);
    if (stream == INVALID_HANDLE_VALUE) {
        note_shortage(errno_of(GetLastError()));
        return names;
    }
    do {
        char name[3 * MAX_PATH];
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof name, NULL, NULL) &&
            (name[0] != '.' || pattern[0] == '.') && matches(pattern, name))
            list_add(arena, &names, arena_copy(arena, name));
    } while (FindNextFileW(stream, &entry));
    FindClose(stream);
    return names;
}

static HANDLE handle_of(const struct file *file) {
    return LongToHandle(file->descriptor); /* NOLINT(performance-no-int-to-ptr): handles have 32 bits */
}

int os_open(const char *path, struct file *file) {
    HANDLE handle = NULL;
    int error = open_handle(path, GENERIC_READ, &handle);
    *file = (struct file){.descriptor = error ? -1 : HandleToLong(handle)};
    error = error ? error : read_info(handle, &file->info);
    error = error || file->info.is_regular ? error : file->info.is_directory ? EISDIR : ESPIPE;
    if (error)
        os_close(file);
    return error;
}

size_t os_read_some(const struct file *file, uint64_t offset, char *buffer, size_t size) {
    size_t done = 0;
    for (DWORD count = 1; done < size && count; done += count) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + done), .OffsetHigh = (DWORD)((offset + done) >> 32)};
        DWORD wanted = size - done < LARGEST_READ ? (DWORD)(size - done) : LARGEST_READ;
        if (!ReadFile(handle_of(file), buffer + done, wanted, &count, &place))
            count = 0;
    }
    return done;
}

void os_close(struct file *file) {
    if (file->descriptor >= 0)
        CloseHandle(handle_of(file));
    file->descriptor = -1;
}

void os_make_directory(const char *path) {
    struct arena scratch = {0};
    DWORD mode = forbid_dialogs();
    CreateDirectoryW(wide_path(&scratch, path), NULL);
    allow_dialogs(mode);
    arena_free(&scratch);
}

bool os_replace_bytes(struct arena *arena, const char *path, const void *bytes, size_t size) {
    static _Atomic unsigned serial;
    os_make_directories(arena, path_parent(arena, path));
    const wchar_t *target = wide_path(arena, path);
    const wchar_t *temporary =
        wide_path(arena, arena_format(arena, "%s.%lx-%x", path, GetCurrentProcessId(), serial++));
    DWORD mode = forbid_dialogs(), written = 0;
    HANDLE file = arena->failed || size > MAXDWORD ? INVALID_HANDLE_VALUE
                                                   : CreateFileW(temporary, GENERIC_WRITE, 0, NULL,
                                                                 CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
    allow_dialogs(mode);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool whole = WriteFile(file, bytes, (DWORD)size, &written, NULL) && written == size;
    if (CloseHandle(file) && whole && MoveFileExW(temporary, target, MOVEFILE_REPLACE_EXISTING))
        return true;
    DeleteFileW(temporary);
    return false;
}

void os_remove_file(const char *path) {
    struct arena scratch = {0};
    DeleteFileW(wide_path(&scratch, path));
    arena_free(&scratch);
}
