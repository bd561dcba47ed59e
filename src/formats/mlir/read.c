// MLIR text as a model.
#include "formats/mlir/parts.h"
#include "ir/text/text.h"
#include "ops/check.h"

Status mlir_prepare(Module *module, const rn_options *options) {
    TRY(mlir_respell(module));
    TRY(mlir_bind_globals(module));
    TRY(mlir_mark_entries(module));
    bool has_cut = options->inputs.count > 0 || options->outputs.count > 0;
    return has_cut ? mlir_cut(module, options->inputs, options->outputs) : OK;
}

Status mlir_read(const Source *source, const File *file, Module *module) {
    Arena *scratch = arena_create(source->loading);
    MlirText text = {source->path, .check = op_check};
    TRY(file_read_all(scratch, file, &text.text));
    TRY(ir_parse(&text, module));
    arena_free(scratch);
    return mlir_prepare(module, source->options);
}
