// The `freeze` pass: a variable that no signature writes becomes a constant, and any other an
// `rn.global`. Constants that initializers assign become initial values, and initializers stop
// filling what nothing reads.
#include "formats/tensorflow/import.h"
#include "passes/tidy/tidy.h"

// A variable or a table.
typedef struct Resource {
    String name;
    const Op *handle;
    AttrList value;   // the attributes of a tf.Const; empty while it has none
    bool is_needed;   // by a signature, or to initialise another
    bool is_written;  // by a signature
    bool is_computed; // an initializer does more than assign constants to it
    bool is_resized;  // one of its handles declares no shape
} Resource;

typedef struct Freezer {
    Module *module;
    Arena *arena;
    Table resources;
    bool in_initializer;
} Freezer;

static bool is_reader(const Op *op) {
    switch (op_code(op)) {
    case OP_TF_READ_VARIABLE:
    case OP_TF_RESOURCE_GATHER:
    case OP_TF_RESOURCE_GATHER_ND:
    case OP_TF_VARIABLE_SHAPE:
    case OP_TF_VAR_IS_INITIALIZED:
        return true;
    default:
        return false;
    }
}

static const Op *constant_op(const Value *value) {
    const Op *op = value_op(value, OP_TF_CONST) ? value->op : value_op(value, OP_CONST);
    const Attr *attr = op ? op_attr(op, "value") : NULL;
    return attr && attr->kind == ATTR_CONSTANT ? op : NULL;
}

static bool assigns_constant(const Op *op) {
    return op_code(op) == OP_TF_ASSIGN_VARIABLE && op_code(op_parent(op)) == OP_FUNC &&
           constant_op(op_operand(op, 1));
}

static bool defines_resource(const Op *op) {
    return op->operand_count == 0 && op->result_count == 1 &&
           (op_code(op) == OP_TF_VAR_HANDLE ||
            (op_code(op) != OP_TF_CONST && op_attr(op, "shared_name") &&
             (op_traits(op) & TRAIT_STATEFUL)));
}

static Resource *resource_named(Freezer *f, String name) {
    TableEntry *entry = table_entry(&f->resources, name);
    if (!entry->value) {
        Resource *resource = entry->value = NEW(f->arena, Resource);
        resource->name = entry->key;
        const Op *global = module_find(f->module, name);
        const Attr *value =
            global && op_code(global) == OP_GLOBAL ? op_attr(global, "value") : NULL;
        if (value && value->kind == ATTR_CONSTANT) {
            resource->value = attr_dict(f->module->arena, ATTRS({"value", value}))->dict;
        }
    }
    return entry->value;
}

// Marks each op that defines a resource with it, and every other with NULL.
static Status survey(Op *op, void *context) {
    Freezer *f = context;
    op->mark = NULL;
    if (op_code(op) == OP_VARIABLE_READ || op_code(op) == OP_VARIABLE_WRITE) {
        Resource *resource = resource_named(f, op_string(op, "name", ""));
        resource->is_needed = resource->is_written = true;
    }
    if (!defines_resource(op)) {
        return OK;
    }
    if (!op_string(op, "shared_name", "").size) {
        const char *name = op->location.name
                               ? op->location.name
                               : arena_printf(f->arena, "resource.%zu", f->resources.entries.count);
        op_set_attr(op, "shared_name", attr_text(f->module->arena, name));
    }
    Resource *resource = op->mark = resource_named(f, op_string(op, "shared_name", ""));
    resource->handle = op;
    resource->is_resized |= !op_attr(op, "shape") && !op->results->type->part_count;
    FOR_EACH_USE (use, op->results) {
        if (!f->in_initializer) {
            resource->is_needed = true;
            resource->is_written |= !is_reader(use->op);
        } else {
            resource->is_needed |=
                use->op->result_count || use_index(use) != 0 || op_code(use->op) == OP_TF_YIELD;
            resource->is_computed |= !is_reader(use->op) && !assigns_constant(use->op);
        }
    }
    return OK;
}

static Value *insert_constant(Op *before, AttrList attrs) {
    const Type *type = attrs_find(attrs, "value")->constant->type;
    OpSpec spec = {before->module->coded[OP_TF_CONST], before->location, .attrs = attrs};
    return tidy_insert(before->block, before, spec, VALUES(&(Value){type}))->results;
}

static Value *insert_scalar(Op *before, DType dtype, const void *data) {
    Arena *arena = before->module->arena;
    Constant *constant = constant_copy(arena, type_tensor(arena, dtype, SCALAR_SHAPE), data);
    return insert_constant(before, ATTRS({"value", attr_constant(arena, constant)}));
}

static Status freeze_reader(Op *op, const Resource *resource) {
    bool has_value = resource->value.count;
    if (op_code(op) == OP_TF_VAR_IS_INITIALIZED) {
        op_replace(op, VALUES(insert_scalar(op, DT_BOOL, &has_value)));
        return OK;
    }
    REQUIRE(has_value, RN_INVALID_MODEL,
            "variable \"%s\" has no value: it is missing from the checkpoint, or the graph was not "
            "frozen; load the SavedModel with its variables folder",
            resource->name.data);
    Value *value = insert_constant(op, resource->value);
    if (op_code(op) == OP_TF_READ_VARIABLE) {
        op_replace(op, VALUES(value));
        return OK;
    }
    // The op takes the attributes of its new kind, which a frozen graph needs.
    Arena *arena = op->module->arena;
    const char *name = op_code(op) == OP_TF_VARIABLE_SHAPE ? "tf.Shape" : "tf.GatherNd";
    op_set_operand(op, 0, value);
    if (op_code(op) == OP_TF_RESOURCE_GATHER) {
        int64_t axis = op_int(op, "batch_dims", 0);
        op_set_operands(op, VALUES(value, op_operand(op, 1), insert_scalar(op, DT_I64, &axis)));
        op_set_attr(op, "Taxis", attr_dtype(arena, DT_I64));
        op_set_attr(op, "validate_indices", NULL);
        name = "tf.GatherV2";
    }
    op_set_attr(op, "dtype", NULL);
    op_set_attr(op, op_code(op) == OP_TF_VARIABLE_SHAPE ? "T" : "Tparams",
                attr_dtype(arena, value_dtype(value)));
    op->name = module_name(op->module, string_from(name));
    return OK;
}

// Whether the operand is the path of an asset; and then its bytes.
static bool asset_contents(Freezer *f, const Op *op, int operand, String *contents) {
    const Op *path = constant_op(op_operand(op, operand));
    const Attr *bytes = path ? op_attr(path, ASSET_BYTES) : NULL;
    if (!bytes || bytes->kind != ATTR_CONSTANT) {
        return false;
    }
    *contents =
        (String){constant_borrow(bytes->constant, f->arena), constant_bytes(bytes->constant)};
    return true;
}

static void read_assets(Freezer *f, Op *op) {
    String contents;
    if (op_code(op) == OP_TF_READ_FILE && asset_contents(f, op, 0, &contents)) {
        op_replace(op, VALUES(insert_scalar(op, DT_STRING, &contents)));
    } else if ((op_code(op) == OP_TF_TABLE_FROM_FILE || op_code(op) == OP_TF_TABLE_FROM_FILE_V2) &&
               asset_contents(f, op, 1, &contents)) {
        op_set_attr(op, "rn.contents", attr_string(f->module->arena, contents));
    }
}

static Status rewrite(Op *op, void *context) {
    Freezer *f = context;
    const Op *source = op->operand_count ? op_operand(op, 0)->op : NULL;
    Resource *resource = source ? source->mark : NULL;
    if (resource && !resource->is_needed) {
        op_erase(op);
    } else if (!resource || op_code(source) != OP_TF_VAR_HANDLE) {
        read_assets(f, op);
    } else if (resource->is_computed) {
        return OK;
    } else if (f->in_initializer && assigns_constant(op)) {
        resource->value = constant_op(op_operand(op, 1))->attrs;
        op_erase(op);
    } else if (is_reader(op) && (f->in_initializer || !resource->is_written)) {
        return freeze_reader(op, resource);
    }
    return OK;
}

static Status forget_asset(Op *op, void *context) {
    (void)context;
    if (op_code(op) == OP_TF_CONST && op_attr(op, ASSET_BYTES)) {
        op_set_attr(op, ASSET_BYTES, NULL);
    }
    return OK;
}

// What the handle declares, loosened to fit the initial value.
static const Type *variable_type(Arena *arena, const Resource *resource, const Attr *value) {
    const Type *handle = resource->handle->results->type;
    const Attr *shape = op_attr(resource->handle, "shape");
    Type type =
        handle->part_count
            ? *handle->parts[0]
            : (Type){TYPE_TENSOR, op_dtype(resource->handle, "dtype", DT_NONE), UNKNOWN_SHAPE};
    if (shape && shape->kind == ATTR_SHAPE && !resource->is_resized) {
        type.shape = shape->type->shape;
    }
    const Type *initial = value ? value->constant->type : NULL;
    if (initial && (type.shape.rank == RANK_UNKNOWN || !type_compatible(&type, initial))) {
        type = *initial;
        for (int i = 0; i < type.shape.rank; i++) {
            type.shape.dims[i] = SIZE_UNKNOWN;
        }
    }
    return type_copy(arena, &type);
}

static void declare(Freezer *f, const Resource *resource) {
    Arena *arena = f->module->arena;
    if (!resource->handle || op_code(resource->handle) != OP_TF_VAR_HANDLE) {
        return;
    }
    Op *global = module_find(f->module, resource->name);
    global = global && op_code(global) == OP_GLOBAL ? global : NULL;
    if (!resource->is_needed || (!resource->is_written && !resource->is_computed)) {
        if (global) {
            op_erase(global);
        }
        return;
    }
    const Attr *value = attrs_find(resource->value, "value");
    if (!global) {
        OpSpec spec = {f->module->coded[OP_GLOBAL],
                       .attrs = ATTRS({"sym_name", attr_string(arena, resource->name)})};
        global =
            tidy_insert(module_body(f->module), module_body(f->module)->first, spec, NO_VALUES);
    }
    if (!op_attr(global, "type") || !resource->is_resized) {
        op_set_attr(global, "type", attr_type(arena, variable_type(arena, resource, value)));
    }
    op_set_attr(global, "value", value);
}

static Status survey_function(PassContext *context, Op *function, void *freezer) {
    (void)context;
    ((Freezer *)freezer)->in_initializer = op_attr(function, ENTRY_INITIALIZER);
    return op_walk(function, survey, freezer);
}

static Status rewrite_function(PassContext *context, Op *function, void *freezer) {
    (void)context;
    if (((Freezer *)freezer)->in_initializer != (op_attr(function, ENTRY_INITIALIZER) != NULL)) {
        return OK;
    }
    TRY(op_walk(function, rewrite, freezer));
    return op_walk(function, forget_asset, NULL);
}

static Status freeze(PassContext *context) {
    Freezer f = {context->module, context->scratch, {.arena = context->scratch}};
    TRY(tidy_functions(context, true, survey_function, &f));
    f.in_initializer = true;
    TRY(tidy_functions(context, true, rewrite_function, &f));
    f.in_initializer = false;
    TRY(tidy_functions(context, true, rewrite_function, &f));
    for (size_t i = 0; i < f.resources.entries.count; i++) {
        declare(&f, f.resources.entries.at[i].value);
    }
    return OK;
}

const Pass freeze_pass = {"freeze", "turn variables that no signature writes into constants",
                          freeze};
