/* What the loaded modules say about the program. */
#ifndef CUDASHIM_DISCOVER_PROGRAM_H
#define CUDASHIM_DISCOVER_PROGRAM_H

#include "base/facts.h"
#include "binary/library_name.h"
#include "os/modules.h"

struct program {
    struct request request;
    /* The generations behind the core's own exports, which say nothing of their caller. */
    int plain_cuda, plain_cudnn;
    bool uses_runtime; /* and not the driver API alone */
};

struct program program_read(const struct list *modules);

/* A module that gets the wrong generation behind some of its calls, or NULL. */
const struct module *misserved_module(const struct list *modules, const struct program *program);

bool is_drop_in(const struct module *module);

/* The first loaded library of NVIDIA's that needs a GPU and that the shim does not cover, or NULL. */
const struct module *uncovered_library(const struct list *modules);

#endif
