// Inputs from JSON: tensors, and objects of features for an input that takes tf.Examples.
#include "cli/records.h"

#include "api/examples.h"
#include "base/wire.h"
#include "cli/data/encoding.h"
#include "cli/data/json_reader.h"

#include <math.h>

// Features that the model does not read are left out, as its parser would skip them.
static Status write_example(Arena *arena, Features features, const json_t *object,
                            String *example) {
    REQUIRE(json_is_record(object), RN_INVALID_ARGUMENT, "it is not an object of features");
    Text out = {.arena = arena};
    size_t opened = example_open(&out);
    size_t found = 0;
    for (size_t i = 0; i < features.count; i++) {
        const Feature *feature = &features.at[i];
        const json_t *value = json_object_get(object, feature->name.data);
        found += value != NULL;
        if (value && !json_is_null(value)) {
            Tensor values;
            TRY(json_to_tensor(arena, value, feature->dtype, &values), "feature \"%s\"",
                feature->name.data);
            example_put(&out, feature->name, &values);
        }
    }
    REQUIRE(found || json_object_size(object) == 0, RN_INVALID_ARGUMENT,
            "it has none of the model's features, such as \"%s\"", features.at->name.data);
    wire_close(&out, opened);
    *example = (String){out.data, out.size};
    return OK;
}

static Status read_examples(Arena *arena, const rn_tensor_info *info, Features features,
                            const json_t *value, Tensor *tensor) {
    bool is_list = json_is_array(value);
    Size count = is_list ? (Size)json_array_size(value) : 1;
    Shape shape = info->rank == 0 && !is_list ? SCALAR_SHAPE
                  : info->rank == 2           ? SHAPE(count, 1)
                                              : SHAPE(count);
    *tensor = tensor_create(arena, DT_STRING, &shape);
    for (Size i = 0; i < count; i++) {
        TRY(write_example(arena, features, is_list ? json_array_get(value, i) : value,
                          (String *)tensor->data + i),
            "example %jd", (intmax_t)i);
    }
    return OK;
}

static Status read_one(Arena *arena, const rn_signature *signature, size_t index,
                       const json_t *value, Tensor *read) {
    const rn_tensor_info *info = rn_signature_input(signature, index);
    bool has_records = json_is_record(json_is_array(value) ? json_array_get(value, 0) : value);
    Features features = has_records ? signature_features(arena, signature, index) : (Features){0};
    // Real numbers for a quantised input are quantised later, with a note.
    DType dtype = info->scale_count && json_has_real(value) ? DT_F32 : (DType)info->dtype;
    TRY(features.count ? read_examples(arena, info, features, value, &read[index])
                       : json_to_tensor(arena, value, dtype, &read[index]),
        "input \"%s\"", info->name);
    return OK;
}

Status records_read_json(Arena *arena, const Loaded *loaded, const InputFile *file,
                         const json_t *value, Tensor *read) {
    const rn_signature *signature = loaded->signature;
    size_t index = file->index;
    bool is_example = json_is_record(value) && file->info &&
                      !json_object_get(value, file->info->name) &&
                      signature_features(arena, signature, index).count;
    if (is_example || !json_is_record(value)) {
        TRY(file->info ? OK : rn_signature_find_input(signature, NULL, &index));
        return read_one(arena, signature, index, value, read);
    }
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach((json_t *)value, name, member) {
        TRY(rn_signature_find_input(signature, name, &index));
        TRY(read_one(arena, signature, index, member, read));
    }
    return OK;
}

// A file that is taken to hold nothing but lists of numbers.
typedef struct NumberFile {
    JsonReader reader;
    const rn_signature *signature;
    const InputFile *file;
    Tensor *read;
} NumberFile;

static void read_numbers(NumberFile *f, size_t index) {
    JsonReader *r = &f->reader;
    const rn_tensor_info *info = rn_signature_input(f->signature, index);
    DType dtype = (DType)info->dtype;
    json_check(r, dtype_is_float(dtype) || dtype_is_integer(dtype), "expected no numbers");
    size_t share = (size_t)(r->end - r->at) / rn_signature_input_count(f->signature);
    Growing growing = json_start_tensor(r, info->name, dtype, share);
    json_read_tensor(r, &growing, 0);
    f->read[index] = json_finish_tensor(r, &growing);
    for (size_t i = 0; dtype_is_float(dtype) && i < growing.count; i++) {
        json_check(r, !isinf(element_get(dtype, growing.data, i)), "a number may have overflowed");
    }
}

static Status read_number_file(void *context) {
    NumberFile *f = context;
    JsonReader *r = &f->reader;
    size_t index = f->file->index;
    if (json_accept(r, '{')) {
        bool *is_given = NEW_ARRAY(r->arena, bool, rn_signature_input_count(f->signature));
        for (int64_t i = 0; json_has_item(r, '}', i); i++) {
            String key = json_read_key(r);
            TRY(rn_signature_find_input(f->signature, arena_copy(r->arena, key.data, key.size),
                                        &index));
            json_check(r, !is_given[index] && !memchr(key.data, 0, key.size),
                       "expected a new name");
            is_given[index] = true;
            read_numbers(f, index);
        }
        json_check(r, memchr(is_given, true, rn_signature_input_count(f->signature)),
                   "expected a name");
    } else {
        TRY(f->file->info ? OK : rn_signature_find_input(f->signature, NULL, &index));
        read_numbers(f, index);
    }
    json_expect_end(r);
    return OK;
}

// Large files are lists of numbers, for which a tree takes most of a run's time and memory. The
// tree serves all other forms, and names the faults.
Status records_read_json_file(Arena *arena, const Loaded *loaded, const InputFile *file,
                              Tensor *read) {
    String text;
    TRY(utf8_load(arena, file->path, &text));
    NumberFile numbers = {json_start(arena, text), loaded->signature, file, read};
    Status other_form = status_protect(read_number_file, &numbers);
    if (other_form) {
        rn_status_free(other_form);
        json_t *value = NULL;
        TRY(json_parse(arena, text, &value), "%s", file->path);
        TRY(records_read_json(arena, loaded, file, value, read), "%s", file->path);
    }
    return OK;
}
