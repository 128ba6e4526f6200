/* What shimprobe's commands share. */
#ifndef CUDASHIM_SHIMPROBE_H
#define CUDASHIM_SHIMPROBE_H

#include "binary/image.h"
#include "discover/planner.h"
#include "report/report.h"

enum { EXIT_WELL = 0, EXIT_PROBLEM = 1, EXIT_USAGE = 2 };

struct options {
    bool json, print_env;
    struct text_style style;
    struct request request; /* without `parts` where it was not given */
    const char *root;
    enum image_format system; /* whose libraries check looks at; FORMAT_UNKNOWN leaves it to choose */
    const char *private_dir;
    char **operands;
    int operand_count;
};

/* Each writes its answer to `output`, and gives the exit status. */
int command_probe(const struct options *options, struct text *output);
int command_check(const struct options *options, struct text *output);
int command_diff(const struct options *options, struct text *output);
int command_run(const struct options *options, struct text *output);
int command_selftest(const struct options *options, struct text *output);

void start_planner(struct planner *planner, const struct options *options);

/* Prints "shimprobe: SUBJECT: PROBLEM" and gives EXIT_USAGE. `subject` may be NULL. */
int complain(const char *subject, const char *problem);

#endif
