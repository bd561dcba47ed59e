// The `runnel` command: finds the subcommand, runs it, and turns its fault into an exit status.
#include "base/file.h"
#include "cli/cli.h"
#include "ir/text/text.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#define COMMAND(name) extern const Command name##_command;
#include "cli/commands.def"
#undef COMMAND

static const Command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
};

enum { EXIT_FAULT = 1, EXIT_MISUSE = 2, EXIT_INTERRUPTED = 130 };

static void print_overview(FILE *out) {
    fputs("Run TensorFlow models without TensorFlow.\n\nusage: runnel COMMAND ...\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\nA MODEL is a SavedModel folder, a GraphDef (.pb, .pbtxt), a .tflite or a .mlir file.\n"
          "`runnel COMMAND --help` lists a command's options; `runnel --version` the version.\n",
          out);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

// The library keeps no text, so the line that a fault names is read again.
static Status with_mlir_line(const Invocation *call, Status fault) {
    const char *path = call->arguments.count ? call->arguments.at[0] : "";
    if (!fault || !path_has_suffix(path, ".mlir") || path_kind(path) != PATH_FILE) {
        return fault;
    }
    MlirText text = {path};
    Status unread = file_load(call->arena, path, &text.text);
    fault = unread ? fault : ir_show_place(&text, fault);
    rn_status_free(unread);
    return fault;
}

static Status dispatch(void *context) {
    Invocation *call = context;
    call->arena = arena_create(NULL);
    const char *name = *call->words++;
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        call->command = strcmp(commands[i]->name, name) == 0 ? commands[i] : call->command;
    }
    if (!call->command) {
        return cli_misuse(call, "there is no command \"%s\"", name);
    }
    for (char **word = call->words; call->command->options && *word; word++) {
        if (asks_for_help(*word)) {
            cli_print_help(call->command);
            return OK;
        }
    }
    TRY(call->command->options ? cli_parse(call) : OK);
    return with_mlir_line(call, call->command->run(call));
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_MISUSE;
    }
    signal(SIGXFSZ, SIG_IGN); // so that a limit on file size is a fault, and leaves no part behind
    Invocation call = {.words = argv + 1};
    Status status = OK;
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
    } else if (strcmp(argv[1], "--version") == 0) {
        cli_print_version();
    } else {
        status = status_protect(dispatch, &call);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && !status) {
        status = fail(RN_IO_ERROR, "standard output: %s", strerror(errno));
    }
    arena_free(call.arena);
    if (!status) {
        return 0;
    }
    cli_note("%s", rn_status_message(status));
    if (call.is_misuse) {
        fprintf(stderr, "See `runnel %s%s--help`.\n", call.command ? call.command->name : "",
                call.command ? " " : "");
    }
    int exit_status = call.is_misuse                           ? EXIT_MISUSE
                      : rn_status_code(status) == RN_CANCELLED ? EXIT_INTERRUPTED
                                                               : EXIT_FAULT;
    rn_status_free(status);
    return exit_status;
}
