// Printing the source of a compiled model: kernels, plans, and the functions that run them.
#include "plan/print/print.h"

enum {
    WORDS_IN_LINE = 12,
    INLINE_DATA_BYTES = 1 << 16, // more goes into a file of its own
};

// A model that is called "map" has a map_run, and so have the kernels. Theirs gives way.
static void print_renamings(Text *text, const Printout *printout, bool ends) {
    for (size_t i = 0; i < printout->entries.count; i++) {
        const char *name = function_name(printout, &printout->entries.at[i], false);
        if (ends) {
            text_printf(text, "#undef %s\n", name);
        } else {
            text_printf(text, "#define %s kernels_own_%s\n", name, name);
        }
    }
}

static void print_kernels(Text *text, const Printout *printout) {
    const Listing *listing = printout->listing;
    Machine machine = machine_describe(printout->isa);
    text_printf(text, "#define KERNEL_ISA %s\n#define VEC_LANES %d\n#define VEC_REGISTERS %d\n",
                isa_name(machine.isa), machine.lanes, machine.registers);
    text_puts(text, "#define KERNEL_LINKAGE static __attribute__((unused))\n"
                    "#pragma GCC diagnostic ignored \"-Wunused-function\"\n"
                    "#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n\n");
    print_renamings(text, printout, false);
    KernelSources sources = kernel_sources_open(printout->arena, printout->isa);
    print_kernel_source(text, &sources, "kernels/plan.h");
    for (size_t i = 0; i < listing->kernels.count; i++) {
        print_kernel_source(text, &sources, kernel_source_path(listing->kernels.at[i]));
    }
    text_printf(text, "\nstatic Kernel *const %s_kernels[] = {\n", printout->name);
    for (size_t i = 0; i < listing->kernels.count; i++) {
        text_printf(text, "    KERNEL_NAME(%s),\n", kernel_name(listing->kernels.at[i]));
    }
    text_puts(text, "    NULL,\n};\n");
    print_renamings(text, printout, true);
}

static void print_parameters(Text *text, const Printout *printout) {
    const Words *words = &printout->listing->parameters;
    text_printf(text, "\nstatic const uint32_t %s_parameters[] = {", printout->name);
    for (size_t i = 0; i < words->count; i++) {
        text_printf(text, "%s%u,", i % WORDS_IN_LINE ? " " : "\n    ", words->at[i]);
    }
    text_puts(text, "\n    0,\n};\n");
}

static void print_plan(Text *text, const Printout *printout) {
    static const char *const commands[] = {
        "END", "STEP", "COPY",   "CHECK",  "JUMP",  "UNLESS",  "CASE",      "TRIP",
        "ROW", "FAIL", "CHOOSE", "SWITCH", "SCALE", "LOOK_UP", "COPY_SOME", "BELOW"};
    const Listing *listing = printout->listing;
    text_printf(text, "\nstatic const uint32_t %s_plan[] = {\n", printout->name);
    for (size_t i = 0; i < listing->lines.count; i++) {
        const Line *line = &listing->lines.at[i];
        size_t end = i + 1 < listing->lines.count ? line[1].start : listing->plan.count;
        text_printf(text, "    PLAN_%s,", commands[listing->plan.at[line->start]]);
        for (size_t at = line->start + 1; at < end; at++) {
            text_printf(text, " %u,", listing->plan.at[at]);
        }
        if (line->node) {
            text_printf(text, " /* %s%s", line->kernel ? line->kernel : "",
                        line->kernel ? ": " : "");
            print_commented(text, line->node);
            text_puts(text, " */");
        }
        text_putc(text, '\n');
    }
    text_puts(text, "};\n");
}

static void print_common_functions(Text *text, const Printout *printout) {
    const char *name = printout->name;
    text_printf(
        text,
        "\nstatic int %s_follow_plan(uint32_t start, void *workspace, char **bases) {\n"
        "    void *buffers[%d];\n"
        "    bases[PLAN_BASE_WORKSPACE] = workspace;\n"
        "    bases[PLAN_BASE_DATA] = (char *)%s_data;\n"
        "    bases[PLAN_BASE_STATE] = (char *)workspace + %zu;\n"
        "    uint64_t mode = plan_float_mode();\n"
        "    plan_set_float_mode(mode | PLAN_FLUSH_BITS);\n"
        "    int fault = plan_walk(%s_kernels, %s_plan, %s_parameters, start, bases, buffers);\n"
        "    plan_set_float_mode(mode);\n"
        "    return fault;\n}\n",
        name, printout->listing->buffer_count, name, printout->listing->temporary_bytes, name, name,
        name);
    text_printf(text,
                "\nsize_t %s_workspace_size(void) {\n    return %zu;\n}\n"
                "\nvoid %s_init(void *workspace) {\n"
                "    char *bases[PLAN_BASE_FIRST_FREE];\n"
                "    %s_follow_plan(%u, workspace, bases);\n}\n",
                name, listing_workspace_bytes(printout->listing), name, name,
                printout->listing->init_start);
}

// A row for each choice of sizes: where its plan starts (0 for none), each output's length, and
// the most of each size that depends on data.
static void print_choices(Text *text, const Printout *printout, const PrintedEntry *entry,
                          size_t number) {
    text_printf(text, "\nstatic const uint32_t %s_choices%zu[][%zu] = {\n", printout->name, number,
                1 + entry->output_count + entry->found.count);
    for (size_t i = 0; i < entry->plans.count; i++) {
        const Traced *plan = &entry->plans.at[i];
        text_printf(text, "    {%u", plan->results ? plan->start : 0);
        for (size_t j = 0; plan->results && j < entry->output_count; j++) {
            text_printf(text, ", %jd",
                        (intmax_t)shape_count(&plan->results[entry->result_of[j]].shape));
        }
        for (size_t j = 0; plan->results && j < entry->found.count; j++) {
            const FoundSize *size = &entry->found.at[j];
            text_printf(
                text, ", %jd",
                (intmax_t)plan->results[entry->result_of[size->output]].shape.dims[size->axis]);
        }
        text_puts(text, "},\n");
    }
    text_puts(text, "};\n");
}

static void print_choosing(Text *text, const Printout *printout, const PrintedEntry *entry,
                           size_t number, const char *refusal) {
    text_puts(text, " {\n    size_t row = 0;\n");
    for (size_t i = 0; i < entry->sizes.count; i++) {
        intmax_t low = entry->sizes.at[i].low;
        intmax_t count = entry->sizes.at[i].high - low + 1;
        text_printf(text,
                    "    if (n%zu - %jd >= %jd) {\n        return %s;\n    }\n"
                    "    row = row * %jd + (n%zu - %jd);\n",
                    i, low, count, refusal, count, i, low);
    }
    text_printf(text, "    const uint32_t *choice = %s_choices%zu[row];\n", printout->name, number);
}

// Runs the plan, and hands over the sizes that depend on data.
static void print_walking(Text *text, const Printout *printout, const PrintedEntry *entry) {
    size_t first = entry->input_count + entry->output_count + entry->sizes.count;
    if (entry->found.count) {
        text_printf(text,
                    "    int64_t found[%zu][%d];\n    bases[PLAN_BASE_SIZES] = (char *)found;\n",
                    entry->output_count, MAX_RANK);
    }
    for (size_t i = 0; i < entry->found.count; i++) {
        const FoundSize *size = &entry->found.at[i];
        text_printf(text, "    found[%d][%d] = choice[%zu];\n", entry->result_of[size->output],
                    size->axis, 1 + entry->output_count + i);
    }
    text_printf(text, "    int fault = %s_follow_plan(choice[0], workspace, bases);\n",
                printout->name);
    for (size_t i = 0; i < entry->found.count; i++) {
        const FoundSize *size = &entry->found.at[i];
        text_printf(text, "    *%s = fault ? 0 : (size_t)found[%d][%d];\n",
                    parameter_name(printout->arena, entry, first + i),
                    entry->result_of[size->output], size->axis);
    }
    text_puts(text, "    return fault;\n}\n\n");
}

static void print_entry(Text *text, const Printout *printout, size_t number) {
    const PrintedEntry *entry = &printout->entries.at[number];
    print_choices(text, printout, entry, number);
    text_putc(text, '\n');
    print_prototype(text, printout, entry, false);
    print_choosing(text, printout, entry, number, "PLAN_BAD_SIZE");
    text_printf(text, "    char *bases[%d];\n", printout->listing->base_count);
    for (size_t i = 0; i < entry->input_count + entry->output_count; i++) {
        int position = i < entry->input_count
                           ? entry->argument_of[i]
                           : (int)entry->input_count + entry->result_of[i - entry->input_count];
        text_printf(text, "    bases[%d] = (char *)%s;\n", PLAN_BASE_FIRST_FREE + position,
                    parameter_name(printout->arena, entry, i));
    }
    print_walking(text, printout, entry);
    print_prototype(text, printout, entry, true);
    print_choosing(text, printout, entry, number, "0");
    text_printf(text, "    return output + 1 < %zu ? choice[output + 1] : 0;\n}\n",
                entry->output_count + 1);
}

// Of all that decides the answers.
static uint64_t hash_listing(const Listing *listing) {
    uint64_t hash = hash_bytes(listing->plan.at, listing->plan.count * sizeof(uint32_t), 0);
    hash = hash_bytes(listing->parameters.at, listing->parameters.count * sizeof(uint32_t), hash);
    for (size_t i = 0; i < listing->data.count; i++) {
        hash = hash_bytes(listing->data.at[i].data, listing->data.at[i].bytes, hash);
    }
    return hash;
}

static Status open_output(const Printout *printout, const char *folder, const char *ending,
                          OutputFile **file) {
    return output_open(printout->arena,
                       arena_printf(printout->arena, "%s/%s%s", folder, printout->name, ending),
                       file);
}

Status printout_write(const Printout *printout, const char *folder) {
    uint64_t hash = hash_listing(printout->listing);
    OutputFile *header;
    OutputFile *source;
    OutputFile *data = NULL;
    Text text = {.arena = printout->arena};
    TRY(open_output(printout, folder, ".h", &header));
    print_header(&text, printout, hash);
    TRY(output_write(header, text.data, text.size));

    TRY(open_output(printout, folder, ".c", &source));
    text.size = 0;
    text_printf(&text,
                "/* Compiled by Runnel %s for %s. Model hash: %016jx. */\n#include \"%s.h\"\n\n",
                rn_version(), isa_name(printout->isa), (uintmax_t)hash, printout->name);
    print_kernels(&text, printout);
    if (printout->listing->data_bytes > INLINE_DATA_BYTES) {
        TRY(open_output(printout, folder, "_data.inc", &data));
        text_printf(&text, "\n#include \"%s_data.inc\"", printout->name);
    }
    text_putc(&text, '\n');
    TRY(output_write(source, text.data, text.size));
    TRY(print_data(printout, data ? data : source));

    text.size = 0;
    print_parameters(&text, printout);
    print_plan(&text, printout);
    print_common_functions(&text, printout);
    for (size_t i = 0; i < printout->entries.count; i++) {
        print_entry(&text, printout, i);
    }
    TRY(output_write(source, text.data, text.size));
    TRY(data ? output_commit(data) : OK);
    TRY(output_commit(source));
    return output_commit(header);
}
