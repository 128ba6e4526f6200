/* Calls functions that take integers and pointers. Each argument is a library to use from then on, or a call:
 * "NAME 1 -2 text &3", where &3 is room of which 3 ints are printed after the status. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 20, ROOM = 16 };

/* As many words as any function here takes, in registers and on the stack. */
#define FOUR(at) words[at], words[(at) + 1], words[(at) + 2], words[(at) + 3]
#define FOUR_WORDS intptr_t, intptr_t, intptr_t, intptr_t
typedef int any_function(FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS, FOUR_WORDS);

static int call(void *library, char *text) {
    any_function *function = library ? dlsym(library, strtok(text, " ")) : NULL;
    intptr_t words[MOST_ARGUMENTS] = {0};
    _Alignas(8) int rooms[MOST_ARGUMENTS][ROOM];
    long shown[MOST_ARGUMENTS] = {0};
    if (!function)
        return 1;
    memset(rooms, 0xff, sizeof rooms);
    char *word = NULL, *end = NULL;
    for (int i = 0; i < MOST_ARGUMENTS && (word = strtok(NULL, " ")); i++) {
        long number = strtol(word + (word[0] == '&'), &end, 0);
        shown[i] = word[0] == '&' ? number : 0;
        words[i] = word[0] == '&' ? (intptr_t)rooms[i] : *end ? (intptr_t)word : number;
    }
    printf("%d", function(FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16)));
    for (int i = 0; i < MOST_ARGUMENTS; i++)
        for (long j = 0; j < shown[i] && j < ROOM; j++)
            printf(" %d", rooms[i][j]);
    return printf(";") < 0;
}

int main(int count, char **words) {
    void *library = NULL;
    for (int i = 1; i < count; i++) {
        char path[4096];
        snprintf(path, sizeof path, DROP_INS "/%s", words[i]);
        if (strncmp(words[i], "lib", 3) == 0)
            library = dlopen(path, RTLD_NOW);
        else if (call(library, words[i]))
            return 1;
    }
    return 0;
}
