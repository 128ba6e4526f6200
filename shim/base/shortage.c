#include "base/shortage.h"

#include <errno.h>

static _Atomic unsigned count;

int note_shortage(int error) {
    if (error == ENOMEM || error == EMFILE || error == ENFILE)
        count++;
    return error;
}

unsigned shortage_count(void) {
    return count;
}
