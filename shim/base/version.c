#include "base/version.h"

#include <string.h>

struct version version_parse(const char *string) {
    int numbers[3] = {0}, parts = 0;
    while (parts < 3) {
        size_t digits = strspn(string, "0123456789");
        if (digits == 0 || digits > 6)
            break;
        for (; digits; digits--)
            numbers[parts] = numbers[parts] * 10 + (*string++ - '0');
        parts++;
        if (*string++ != '.')
            break;
    }
    return (struct version){numbers[0], numbers[1], numbers[2], parts};
}

struct version version_of_cuda(long number) {
    if (number < 1000 || number > 999999)
        return (struct version){0};
    return (struct version){number / 1000, number % 1000 / 10, 0, 2};
}

struct version version_of_cudnn(long number) {
    if (number < 1000 || number > 9999999)
        return (struct version){0};
    long major_unit = number < 90000 ? 1000 : 10000;
    return (struct version){number / major_unit, number % major_unit / 100, number % 100, 3};
}

int version_compare(struct version first, struct version second) {
    if (first.major != second.major)
        return first.major - second.major;
    return first.minor != second.minor ? first.minor - second.minor : first.patch - second.patch;
}

const char *version_string(struct arena *arena, struct version version) {
    switch (version.parts) {
    case 0: return NULL;
    case 1: return arena_format(arena, "%d", version.major);
    case 2: return arena_format(arena, "%d.%d", version.major, version.minor);
    default: return arena_format(arena, "%d.%d.%d", version.major, version.minor, version.patch);
    }
}

struct version version_of_generation(int generation) {
    return (struct version){generation / 100, generation % 100, 0,
                            generation / 100 == 10 ? 2 : generation > 0};
}

int generation_of_cuda(struct version version) {
    return version.major * 100 + (version.major == 10 ? version.minor : 0);
}
