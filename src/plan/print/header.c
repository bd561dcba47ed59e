// Printing the header of a compiled model, which documents its inputs and outputs.
#include "plan/print/print.h"

#include <ctype.h>

enum { MAX_NAME_LENGTH = 48 };

void print_commented(Text *text, const char *string) {
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        bool is_harmless = *at >= ' ' && *at <= '~' && !strchr("*?\\\"", *at);
        text_printf(text, is_harmless ? "%c" : "%%%02X", *at);
    }
}

static void print_identifier(Text *text, const char *string) {
    for (size_t i = 0; string[i] && i < MAX_NAME_LENGTH; i++) {
        unsigned char byte = (unsigned char)string[i];
        text_putc(text, byte < 0x80 && isalnum(byte) ? (char)byte : '_');
    }
}

// The prefix keeps a name from being a keyword or a macro, and the number keeps it unique.
const char *parameter_name(Arena *arena, const PrintedEntry *entry, size_t index) {
    Text name = {.arena = arena};
    size_t tensors = entry->input_count + entry->output_count;
    if (index < entry->input_count) {
        text_printf(&name, "in%zu_", index);
        print_identifier(&name, entry->inputs[index].name);
    } else if (index < tensors) {
        text_printf(&name, "out%zu_", index - entry->input_count);
        print_identifier(&name, entry->outputs[index - entry->input_count].name);
    } else if (index < tensors + entry->sizes.count) {
        text_printf(&name, "n%zu", index - tensors);
    } else {
        text_printf(&name, "m%zu", index - tensors - entry->sizes.count);
    }
    return text_string(&name);
}

static const char *c_type(rn_dtype dtype) {
    static const char *const names[] = {
        [RN_BOOL] = "uint8_t",     [RN_INT8] = "int8_t",       [RN_INT16] = "int16_t",
        [RN_INT32] = "int32_t",    [RN_INT64] = "int64_t",     [RN_UINT8] = "uint8_t",
        [RN_UINT16] = "uint16_t",  [RN_UINT32] = "uint32_t",   [RN_UINT64] = "uint64_t",
        [RN_FLOAT16] = "uint16_t", [RN_BFLOAT16] = "uint16_t", [RN_FLOAT32] = "float",
        [RN_FLOAT64] = "double",   [RN_COMPLEX64] = "float",   [RN_COMPLEX128] = "double",
    };
    return names[dtype];
}

const char *function_name(const Printout *printout, const PrintedEntry *entry, bool lengths) {
    return arena_printf(printout->arena, "%s_%s%s%s", printout->name,
                        lengths ? "output_length" : "run", entry->is_default ? "" : "_",
                        entry->is_default ? "" : entry->suffix);
}

void print_prototype(Text *text, const Printout *printout, const PrintedEntry *entry,
                     bool lengths) {
    text_printf(text, lengths ? "size_t %s(size_t output" : "int %s(void *workspace",
                function_name(printout, entry, lengths));
    size_t tensors = entry->input_count + entry->output_count;
    size_t given = tensors + entry->sizes.count;
    for (size_t i = lengths ? tensors : 0; i < given + (lengths ? 0 : entry->found.count); i++) {
        if (i < entry->input_count) {
            text_printf(text, ", const %s *", c_type(entry->inputs[i].dtype));
        } else if (i < tensors) {
            text_printf(text, ", %s *", c_type(entry->outputs[i - entry->input_count].dtype));
        } else {
            text_puts(text, i < given ? ", size_t " : ", size_t *");
        }
        text_puts(text, parameter_name(printout->arena, entry, i));
    }
    text_putc(text, ')');
}

const char *entry_suffix(Arena *arena, Table *taken, const char *key) {
    Text suffix = {.arena = arena};
    print_identifier(&suffix, key);
    while (table_get(taken, string_from(text_string(&suffix)))) {
        text_putc(&suffix, '_');
    }
    table_set(taken, string_from(text_string(&suffix)), key);
    return text_string(&suffix);
}

int64_t entry_size(const PrintedEntry *entry, size_t plan, size_t size) {
    for (size_t i = entry->sizes.count - 1; i > size; i--) {
        plan /= (size_t)(entry->sizes.at[i].high - entry->sizes.at[i].low + 1);
    }
    const FreeSize *bounds = &entry->sizes.at[size];
    return bounds->low + (int64_t)(plan % (size_t)(bounds->high - bounds->low + 1));
}

static void print_input_size(Text *text, const PrintedEntry *entry, size_t input, int axis) {
    for (size_t i = 0; i < entry->sizes.count; i++) {
        if (entry->sizes.at[i].input == input && entry->sizes.at[i].axis == axis) {
            text_printf(text, "n%zu", i);
            return;
        }
    }
    text_printf(text, "%jd", (intmax_t)entry->inputs[input].dims[axis]);
}

static int output_rank(const PrintedEntry *entry, int result) {
    const Traced *plan = entry->plans.at;
    while (!plan->results) {
        plan++;
    }
    return plan->results[result].shape.rank;
}

void entry_list_found_sizes(Arena *arena, PrintedEntry *entry) {
    for (size_t output = 0; output < entry->output_count; output++) {
        unsigned axes = 0;
        for (size_t plan = 0; plan < entry->plans.count; plan++) {
            const TracedResult *results = entry->plans.at[plan].results;
            axes |= results ? results[entry->result_of[output]].free_axes : 0;
        }
        for (; axes; axes &= axes - 1) {
            ARRAY_PUSH(arena, entry->found, (FoundSize){output, __builtin_ctz(axes)});
        }
    }
}

// A number, a free size, or else the range of what it can be; for one that depends on data, the
// most.
static void print_output_size(Text *text, const PrintedEntry *entry, int result, int axis) {
    int64_t least = INT64_MAX;
    int64_t most = 0;
    uint32_t unequal = 0;
    for (size_t plan = 0; plan < entry->plans.count; plan++) {
        if (entry->plans.at[plan].results) {
            int64_t size = entry->plans.at[plan].results[result].shape.dims[axis];
            for (size_t i = 0; i < entry->sizes.count; i++) {
                unequal |= (uint32_t)(size != entry_size(entry, plan, i)) << i;
            }
            least = size < least ? size : least;
            most = size > most ? size : most;
        }
    }
    for (size_t i = 0; i < entry->found.count; i++) {
        if (entry->result_of[entry->found.at[i].output] == result &&
            entry->found.at[i].axis == axis) {
            text_printf(text, "m%zu<=", i);
            least = most;
        }
    }
    size_t equal = (size_t)__builtin_ctz(~unequal);
    if (least == most) {
        text_printf(text, "%jd", (intmax_t)most);
    } else if (equal < entry->sizes.count) {
        text_printf(text, "n%zu", equal);
    } else {
        text_printf(text, "%jd..%jd", (intmax_t)least, (intmax_t)most);
    }
}

static void print_tensor(Text *text, const Printout *printout, const PrintedEntry *entry,
                         size_t index) {
    bool is_input = index < entry->input_count;
    const rn_tensor_info *info =
        is_input ? &entry->inputs[index] : &entry->outputs[index - entry->input_count];
    int result = is_input ? 0 : entry->result_of[index - entry->input_count];
    text_printf(text, " *   %s: \"", parameter_name(printout->arena, entry, index));
    print_commented(text, info->name);
    text_printf(text, "\", %s[", rn_dtype_name(info->dtype));
    for (int axis = 0; axis < (is_input ? info->rank : output_rank(entry, result)); axis++) {
        text_puts(text, axis ? "," : "");
        if (is_input) {
            print_input_size(text, entry, index, axis);
        } else {
            print_output_size(text, entry, result, axis);
        }
    }
    text_putc(text, ']');
    if (info->scale_count > 1) {
        text_printf(text, ", quantised along axis %d", info->scale_axis);
    }
    for (size_t i = 0; i < info->scale_count; i++) {
        text_printf(text, "; scale %.9g, zero point %jd", info->scales[i],
                    (intmax_t)info->zero_points[i]);
    }
    text_putc(text, '\n');
}

static void print_entry(Text *text, const Printout *printout, const PrintedEntry *entry) {
    text_puts(text, "\n/* Runs the signature \"");
    print_commented(text, entry->key);
    text_puts(text, "\". Tensors are dense and row-major, and must not overlap.\n");
    for (size_t i = 0; i < entry->input_count + entry->output_count; i++) {
        print_tensor(text, printout, entry, i);
    }
    for (size_t i = 0; i < entry->sizes.count; i++) {
        text_printf(text, " *   n%zu: from %jd to %jd\n", i, (intmax_t)entry->sizes.at[i].low,
                    (intmax_t)entry->sizes.at[i].high);
    }
    for (size_t i = 0; i < entry->found.count; i++) {
        text_printf(text,
                    " *   m%zu: depends on data, and is set by the call; leave room for the most\n",
                    i);
    }
    text_printf(
        text,
        " * Returns 0, or a fault: %d for an index out of range, %d for an integer "
        "division by zero,\n"
        " * %d for a negative integer power, %d for a failed assertion or an operand out of "
        "range,\n * %d for sizes that do not suit. */\n",
        KERNEL_BAD_INDEX, KERNEL_DIVISION_BY_ZERO, KERNEL_NEGATIVE_POWER, KERNEL_ASSERTION,
        PLAN_BAD_SIZE);
    print_prototype(text, printout, entry, false);
    text_puts(text,
              ";\n/* The most elements in an output, counting from 0; 0 for no such output or "
              "size. */\n");
    print_prototype(text, printout, entry, true);
    text_puts(text, ";\n");
}

void print_header(Text *text, const Printout *printout, uint64_t hash) {
    const char *name = printout->name;
    char *upper = arena_printf(printout->arena, "%s", name);
    for (char *at = upper; *at; at++) {
        *at = (char)toupper(*at);
    }
    text_printf(
        text,
        "/* Compiled by Runnel %s for %s. Model hash: %016jx. */\n"
        "#ifndef RUNNEL_MODEL_%s_H\n#define RUNNEL_MODEL_%s_H\n\n"
        "#include <stddef.h>\n#include <stdint.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
        "/* The caller owns the workspace: this many bytes, aligned to 64. It holds the model's\n"
        " * state, and serves one call at a time. */\n"
        "#define %s_WORKSPACE_SIZE %zu\nsize_t %s_workspace_size(void);\n"
        "/* Prepares a workspace, or resets its state. */\nvoid %s_init(void *workspace);\n",
        rn_version(), isa_name(printout->isa), (uintmax_t)hash, name, name, upper,
        listing_workspace_bytes(printout->listing), name, name);
    for (size_t i = 0; i < printout->entries.count; i++) {
        print_entry(text, printout, &printout->entries.at[i]);
    }
    text_puts(text, "\n#ifdef __cplusplus\n}\n#endif\n#endif\n");
}
