// What the commands of `runnel` share. A command is one Command and one row of commands.def.
#pragma once

#include "ir/tensor.h"

typedef struct Option {
    const char *name;  // "threads" for --threads
    char letter;       // 0 for none
    const char *value; // its name in the help; NULL for a flag
    const char *help;
} Option;

typedef struct Given {
    const Option *option;
    const char *value;
} Given;

typedef struct Invocation {
    Arena *arena; // freed when the command ends
    const struct Command *command;
    ARRAY(const char *) arguments;
    ARRAY(Given) given;
    char **words;   // all that follow the command's name, up to a NULL
    bool is_misuse; // set by cli_misuse()
} Invocation;

typedef struct Command {
    const char *name, *synopsis, *summary;
    int min_arguments, max_arguments;
    bool loads_model;      // takes --signature, --threads and the other options of a load
    const Option *options; // its own, ending with a row without a name; NULL leaves `words` unread
    Status (*run)(Invocation *call);
} Command;

// A fault in how the command was called: the exit status is 2.
MUST_CHECK Status cli_misuse(Invocation *call, const char *format, ...) PRINTF_LIKE(2, 3);
// A line for the user on standard error.
void cli_note(const char *format, ...) PRINTF_LIKE(1, 2);

MUST_CHECK Status cli_parse(Invocation *call);
void cli_print_help(const Command *command);
void cli_print_version(void);

bool cli_flag(const Invocation *call, const char *name);
// The last value given, or NULL; and all of them.
const char *cli_value(const Invocation *call, const char *name);
rn_names cli_values(const Invocation *call, const char *name);
// Leaves `*number` alone where the option is absent.
MUST_CHECK Status cli_number(Invocation *call, const char *name, double min, double max,
                             double *number);
MUST_CHECK Status cli_integer(Invocation *call, const char *name, int64_t min, int64_t max,
                              int64_t *number);

extern const Option model_options[];
MUST_CHECK Status cli_model_options(Invocation *call, rn_options *options);

typedef struct Loaded {
    const char *path;
    rn_model *model;
    const rn_signature *signature;
    rn_session *session; // Ctrl-C cancels its call
} Loaded;

// Loads a model with these options, or the command line's if NULL. It goes with the arena.
MUST_CHECK Status cli_load(Invocation *call, const char *path, const rn_options *options,
                           Loaded *loaded);
// Runs the signature. The outputs' data lasts until the next run.
MUST_CHECK Status cli_run(const Loaded *loaded, Arena *arena, const Tensor *inputs,
                          Tensor **outputs);
// Fails once Ctrl-C has been pressed: for loops that run long.
MUST_CHECK Status cli_check_interrupt(void);
rn_tensor *cli_tensors(Arena *arena, const Tensor *tensors, size_t count);
Shape info_shape(const rn_tensor_info *info);
