// MLIR text as a model.
#include "formats/mlir/parts.h"
#include "ir/text/text.h"
#include "ops/check.h"

Status mlir_prepare(Module *module) {
    TRY(mlir_respell(module));
    TRY(mlir_bind_globals(module));
    return mlir_mark_entries(module);
}

Status mlir_read(const Source *source, const File *file, Module *module) {
    REQUIRE(source->options->inputs.count == 0 && source->options->outputs.count == 0,
            RN_UNSUPPORTED, "MLIR text has no tensor names to feed or fetch: use a signature");
    Arena *scratch = arena_create(source->loading);
    MlirText text = {source->path, .check = op_check};
    TRY(file_read_all(scratch, file, &text.text));
    TRY(ir_parse(&text, module));
    arena_free(scratch);
    return mlir_prepare(module);
}
