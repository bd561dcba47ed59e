// `runnel serve` hands over to the program beside this one, which alone links the server libraries.
#include "cli/cli.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static Status serve(Invocation *call) {
    char self[PATH_MAX] = "";
    REQUIRE(readlink("/proc/self/exe", self, sizeof self - 1) > 0, RN_IO_ERROR,
            "/proc/self/exe: %s", strerror(errno));
    char **words = call->words - 1;
    words[0] =
        arena_printf(call->arena, "%.*s/runnel-serve", (int)(strrchr(self, '/') - self), self);
    execv(words[0], words);
    return fail(RN_IO_ERROR, "%s: %s", words[0], strerror(errno));
}

const Command serve_command = {
    .name = "serve", .summary = "Serve models as TensorFlow Serving does", .run = serve};
