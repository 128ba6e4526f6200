#include "base/shortage.h"
#include "os/command.h"
#include "os/files.h"
#include "os/process.h"
#include "os/system.h"
#include "shimprobe.h"

#include <getopt.h>
#include <string.h>

static const char usage[] =
    "Usage: shimprobe [OPTIONS]                explain this machine: driver, GPUs, libraries, fixes\n"
    "       shimprobe check [OPTIONS] FILE...  will this program, library, jar or wheel load here?\n"
    "       shimprobe run -- COMMAND...        run a program that was linked to NVIDIA's libraries\n"
    "       shimprobe run --print-env          print the environment that does the same\n"
    "       shimprobe selftest                 run a copy, a GEMM and a convolution, and check them\n"
    "       shimprobe diff A B                 compare two saved reports, files or directories\n"
    "\n"
    "  --json         answer in JSON\n"
    "  -v, --verbose  show every candidate and every reason\n"
    "  --cuda 12[.4]  ask for a program built for this CUDA (10.0 to 13)\n"
    "  --cudnn 8[.6]  ... and this cuDNN (7 to 9)\n"
    "  --root DIR     read /proc, /dev, /etc and the system directories under DIR\n"
    "  --system NAME  check an archive's libraries for linux, or for windows\n"
    "  -h, --help     show this; --version shows the version\n"
    "\n"
    "Exit status: 0 all is well, 1 a fallback or problem was found, 2 wrong usage or unreadable input.\n";

static const struct command {
    const char *name;
    int (*run)(const struct options *, struct text *);
    int fewest_operands, most_operands;
    bool takes_request, takes_root;
} commands[] = {
    {"", command_probe, 0, 0, true, true},
    {"check", command_check, 1, INT32_MAX, true, true},
    {"diff", command_diff, 2, 2, false, true},
    {"run", command_run, 0, INT32_MAX, false, false},
    {"selftest", command_selftest, 0, 0, false, false},
};

int complain(const char *subject, const char *problem) {
    struct text text = {0};
    text_add(&text, "shimprobe: ");
    text_add_printable(&text, subject ? subject : "");
    text_add(&text, subject ? ": " : "");
    text_add_printable(&text, problem);
    text_add(&text, "\n");
    os_write_error(text.failed ? "shimprobe: out of memory\n" : text_string(&text));
    text_free(&text);
    return EXIT_USAGE;
}

void start_planner(struct planner *planner, const struct options *options) {
    planner_start(planner, options->private_dir, NULL);
    planner->plan.settings.root = options->root;
    if (options->request.cuda.parts)
        planner->plan.request.cuda = options->request.cuda;
    if (options->request.cudnn.parts)
        planner->plan.request.cudnn = options->request.cudnn;
    /* What lies beside shimprobe is not under the root. */
    if (*options->root)
        planner->plan.modules.count = 0;
}

static bool read_version(const char *text, enum library library, struct version *version) {
    *version = version_parse(text);
    if (library == LIBRARY_CUDART && version->major == 10 && version->parts == 1)
        *version = (struct version){10, 2, 0, 2};
    int generation = library == LIBRARY_CUDNN ? version->major * 100 : generation_of_cuda(*version);
    return text[strspn(text, "0123456789.")] == '\0' && !ends_with(text, ".") && !strstr(text, "..") &&
           abi_generation(library, generation);
}

static int read_root(struct arena *arena, const char *path, struct options *options) {
    struct file_info info;
    const char *real = os_real_path(arena, "", os_path(arena, path));
    if (!real || os_file_info(real, &info) != 0 || !info.is_directory)
        return complain(path, "--root needs a directory");
    options->root = strcmp(real, "/") == 0 ? "" : real;
    return -1;
}

/* -1 to go on, or the exit status. */
static int read_option(struct arena *arena, int option, const char *word, struct options *options) {
    switch (option) {
    case 'j': options->json = true; return -1;
    case 'v': options->style.verbose = true; return -1;
    case 'e': options->print_env = true; return -1;
    case 'r': return read_root(arena, optarg, options);
    case 's':
        options->system = strcmp(optarg, "linux") == 0     ? FORMAT_ELF
                          : strcmp(optarg, "windows") == 0 ? FORMAT_PE
                                                           : FORMAT_UNKNOWN;
        return options->system ? -1 : complain(optarg, "--system takes linux or windows");
    case 'c':
        return read_version(optarg, LIBRARY_CUDART, &options->request.cuda)
                   ? -1
                   : complain(optarg,
                              "--cuda takes 10.0, 10.1, 10.2, or 11, 12 or 13 with or without a minor");
    case 'd':
        return read_version(optarg, LIBRARY_CUDNN, &options->request.cudnn)
                   ? -1
                   : complain(optarg, "--cudnn takes 7, 8 or 9, with or without a minor");
    case 'h': return os_write_output(usage) ? EXIT_WELL : EXIT_USAGE;
    case 'V': return os_write_output("shimprobe " CUDASHIM_VERSION "\n") ? EXIT_WELL : EXIT_USAGE;
    case ':': return complain(word, "this option needs a value");
    default: return complain(word, "no such option; see shimprobe --help");
    }
}

static const struct command *find_command(const char *name) {
    for (size_t i = 1; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

/* Options may stand anywhere, except that all after the first word of run's command is the command's. */
static int read_arguments(struct arena *arena, int count, char **words, struct options *options,
                          const struct command **command) {
    static const struct option known[] = {
        {"json", no_argument, NULL, 'j'},       {"verbose", no_argument, NULL, 'v'},
        {"cuda", required_argument, NULL, 'c'}, {"cudnn", required_argument, NULL, 'd'},
        {"root", required_argument, NULL, 'r'}, {"system", required_argument, NULL, 's'},
        {"print-env", no_argument, NULL, 'e'},  {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},    {NULL, 0, NULL, 0},
    };
    int status = -1;
    for (int option, at = 1; status < 0 && (option = getopt_long(count, words, "-:vh", known, NULL)) != -1;
         at = optind) {
        if (option != 1) {
            status = read_option(arena, option, words[at], options);
        } else if (*command == commands) {
            *command = find_command(optarg);
            status = *command ? -1 : complain(optarg, "no such command; see shimprobe --help");
        } else {
            options->operands[options->operand_count++] = optarg;
            if ((*command)->run == command_run)
                break;
        }
    }
    while (optind < count)
        options->operands[options->operand_count++] = words[optind++];
    return status;
}

static int run(const struct command *command, const struct options *options) {
    const char *name = *command->name ? command->name : NULL;
    if (options->operand_count < command->fewest_operands || options->operand_count > command->most_operands)
        return complain(name, "wrong number of arguments; see shimprobe --help");
    if ((options->request.cuda.parts || options->request.cudnn.parts) && !command->takes_request)
        return complain(name, "--cuda and --cudnn mean nothing here");
    if ((*options->root && !command->takes_root) || (options->print_env && command->run != command_run))
        return complain(name,
                        options->print_env ? "--print-env belongs to run" : "--root means nothing here");
    if (options->system && command->run != command_check)
        return complain(name, "--system belongs to check");
    struct text output = {0};
    int status = command->run(options, &output);
    if (output.failed || shortage_count())
        status = complain(NULL, "out of memory, or of file descriptors");
    else if (!os_write_output(text_string(&output)))
        status = complain(NULL, "cannot write the answer");
    text_free(&output);
    return status;
}

int main(int count, char **words) {
    static struct arena arena;
    const char *no_colour = os_variable("NO_COLOR"), *terminal = os_variable("TERM");
    const struct command *command = commands;
    struct options options = {
        .style.colour = os_output_takes_colour() && !(no_colour && *no_colour) &&
                        !(terminal && strcmp(terminal, "dumb") == 0),
        .root = "",
        .private_dir = os_private_directory(&arena, os_program_path(&arena)),
        .operands = arena_alloc(&arena, (count + 1) * sizeof(char *)),
    };
    words = os_arguments(&arena, count, words);
    if (arena.failed || !words)
        return complain(NULL, "out of memory");
    int status = read_arguments(&arena, count, words, &options, &command);
    for (int i = 0; i < options.operand_count && command->run != command_run; i++)
        options.operands[i] = (char *)os_path(&arena, options.operands[i]);
    return status >= 0 ? status : run(command, &options);
}
