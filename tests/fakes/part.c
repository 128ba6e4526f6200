/* A part of cuDNN, or any other library that only has to be there. */
#include "fake.h"

long fake_part_behaviour(const char *name, long otherwise) {
    return behaviour(name, otherwise);
}
