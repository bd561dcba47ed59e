// Reading a command's options and arguments, and printing its help.
#include "cli/cli.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

Status cli_misuse(Invocation *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Status status = vfail(RN_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    call->is_misuse = true;
    return status;
}

void cli_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("runnel: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

// The command's own options, then those of a load; NULL past the last.
static const Option *option_at(const Command *command, int index) {
    const Option *lists[] = {command->options, command->loads_model ? model_options : NULL};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const Option *option = lists[i]; option && option->name; option++) {
            if (index-- == 0) {
                return option;
            }
        }
    }
    return NULL;
}

enum { MAX_OPTIONS = 48, FIRST_LONG_CODE = 256, PLAIN_ARGUMENT = 1 };

static const Option *option_for(const Command *command, int code) {
    const Option *option = NULL;
    for (int i = 0; (option = option_at(command, i)); i++) {
        if (code == FIRST_LONG_CODE + i || code == option->letter) {
            break;
        }
    }
    return option;
}

Status cli_parse(Invocation *call) {
    const Command *command = call->command;
    struct option longs[MAX_OPTIONS + 1] = {0};
    Text shorts = {.arena = call->arena};
    text_puts(&shorts, "-:");
    const Option *option = NULL;
    for (int i = 0; i < MAX_OPTIONS && (option = option_at(command, i)); i++) {
        longs[i] = (struct option){option->name, option->value != NULL, NULL, FIRST_LONG_CODE + i};
        if (option->letter) {
            text_printf(&shorts, "%c%s", option->letter, option->value ? ":" : "");
        }
    }
    char **words = call->words - 1;
    int count = 1;
    while (words[count]) {
        count++;
    }
    for (int code, word = optind;
         (code = getopt_long(count, words, text_string(&shorts), longs, NULL)) != -1;
         word = optind) {
        if (code == PLAIN_ARGUMENT) {
            ARRAY_PUSH(call->arena, call->arguments, optarg);
        } else if (option_for(command, code)) {
            ARRAY_PUSH(call->arena, call->given, (Given){option_for(command, code), optarg});
        } else {
            return cli_misuse(call, code == ':' ? "%s needs a value" : "%s is not an option here",
                              words[word]);
        }
    }
    for (; optind < count; optind++) {
        ARRAY_PUSH(call->arena, call->arguments, words[optind]);
    }
    if ((int)call->arguments.count < command->min_arguments ||
        (int)call->arguments.count > command->max_arguments) {
        return cli_misuse(call, "usage: runnel %s %s", command->name, command->synopsis);
    }
    return OK;
}

void cli_print_help(const Command *command) {
    enum { HELP_COLUMN = 30 };
    printf("usage: runnel %s %s\n\n%s.\n\n", command->name, command->synopsis, command->summary);
    const Option *option = NULL;
    for (int i = 0; (option = option_at(command, i)); i++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->value ? option->value : "");
        printf("%*s %s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", option->help);
    }
}

rn_names cli_values(const Invocation *call, const char *name) {
    ARRAY(const char *) values = {0};
    for (size_t i = 0; i < call->given.count; i++) {
        if (strcmp(call->given.at[i].option->name, name) == 0) {
            ARRAY_PUSH(call->arena, values, call->given.at[i].value);
        }
    }
    return (rn_names){values.at, values.count};
}

bool cli_flag(const Invocation *call, const char *name) {
    return cli_values(call, name).count > 0;
}

const char *cli_value(const Invocation *call, const char *name) {
    rn_names values = cli_values(call, name);
    return values.count ? values.names[values.count - 1] : NULL;
}

Status cli_number(Invocation *call, const char *name, double min, double max, double *number) {
    const char *text = cli_value(call, name);
    if (!text) {
        return OK;
    }
    char *end = NULL;
    *number = strtod(text, &end);
    if (end == text || *end || !(*number >= min && *number <= max)) {
        return cli_misuse(call, "--%s takes a number from %.10g to %.10g, not \"%s\"", name, min,
                          max, text);
    }
    return OK;
}

Status cli_integer(Invocation *call, const char *name, int64_t min, int64_t max, int64_t *number) {
    double real = (double)*number;
    TRY(cli_number(call, name, (double)min, (double)max, &real));
    *number = (int64_t)real;
    return (double)*number == real ? OK : cli_misuse(call, "--%s takes a whole number", name);
}
