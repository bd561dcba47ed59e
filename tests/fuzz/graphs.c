// Changes a thing or two in a GraphDef and keeps it well formed, so that inputs reach the compiler
// and the kernels: an op, an edge, an attribute, a size, a type or a constant.
#include "dice.h"
#include "fuzz.h"

#include "formats/tensorflow/model.pb-c.h"
#include "lower/lowering.h"
#include "proto/message.h"

#include <math.h>

static float pick_float(Dice *dice) {
    static const float edges[] = {0, -1, 0.5F, 1e30F, -1e30F, 1e-40F, INFINITY, NAN};
    return edges[roll(dice, COUNT_OF(edges))];
}

static void change_shape(Arena *arena, Dice *dice, Tf__TensorShapeProto *shape) {
    size_t choice = roll(dice, 4);
    if (choice == 0 || !shape->n_dim) {
        Tf__Dim **dims = NEW_ARRAY(arena, Tf__Dim *, shape->n_dim + 1);
        dims[0] = NEW(arena, Tf__Dim);
        tf__dim__init(dims[0]);
        dims[0]->size = (int64_t)roll(dice, 4);
        for (size_t i = 0; i < shape->n_dim; i++) {
            dims[i + 1] = shape->dim[i];
        }
        shape->dim = dims;
        shape->n_dim++;
    } else if (choice == 1) {
        shape->n_dim--;
    } else {
        shape->dim[roll(dice, shape->n_dim)]->size = (int64_t)roll(dice, 20) - 1;
    }
}

static void change_tensor(Arena *arena, Dice *dice, Tf__TensorProto *tensor) {
    size_t width = tensor->dtype == TF__DATA_TYPE__DT_INT64 ? 8 : 4;
    int64_t integer = pick_integer(dice);
    float real = pick_float(dice);
    if (tensor->tensor_shape && !roll(dice, 4)) {
        change_shape(arena, dice, tensor->tensor_shape);
        tensor->tensor_content.len = 0;
    } else if (tensor->tensor_content.len >= width) {
        memcpy(tensor->tensor_content.data + width * roll(dice, tensor->tensor_content.len / width),
               tensor->dtype == TF__DATA_TYPE__DT_FLOAT ? (void *)&real : &integer, width);
    } else {
        tensor->n_int_val = tensor->n_int64_val = tensor->n_float_val = 1;
        tensor->int_val = (void *)arena_copy(arena, &integer, sizeof(int32_t));
        tensor->int64_val = (void *)arena_copy(arena, &integer, sizeof integer);
        tensor->float_val = (void *)arena_copy(arena, &real, sizeof real);
    }
}

static void change_value(Arena *arena, Dice *dice, Tf__AttrValue *value) {
    switch (value->value_case) {
    case TF__ATTR_VALUE__VALUE_I:
        value->i = pick_integer(dice);
        break;
    case TF__ATTR_VALUE__VALUE_F:
        value->f = pick_float(dice);
        break;
    case TF__ATTR_VALUE__VALUE_B:
        value->b = !value->b;
        break;
    case TF__ATTR_VALUE__VALUE_TYPE:
        value->type = (Tf__DataType)roll(dice, TF__DATA_TYPE__DT_UINT64 + 1);
        break;
    case TF__ATTR_VALUE__VALUE_SHAPE:
        change_shape(arena, dice, value->shape);
        break;
    case TF__ATTR_VALUE__VALUE_TENSOR:
        change_tensor(arena, dice, value->tensor);
        break;
    case TF__ATTR_VALUE__VALUE_LIST:
        if (value->list->n_i) {
            value->list->i[roll(dice, value->list->n_i)] = pick_integer(dice);
            value->list->n_i -= !roll(dice, 8);
        }
        break;
    default:
        break;
    }
}

static char *pick_op(Dice *dice) {
    size_t count = 1;
    while (lowering_at(count)) {
        count++;
    }
    return strchr(lowering_at(roll(dice, count))->name, '.') + 1;
}

static void change_node(Arena *arena, Dice *dice, Tf__NodeDef **nodes, size_t count) {
    Tf__NodeDef *node = nodes[roll(dice, count)];
    size_t choice = roll(dice, 10);
    if (node->n_input && choice < 2) {
        node->op = pick_op(dice);
    } else if (node->n_input && choice < 4) {
        node->input[roll(dice, node->n_input)] = nodes[roll(dice, count)]->name;
    } else if (node->n_attr) {
        size_t index = roll(dice, node->n_attr);
        if (choice == 9 || !node->attr[index]->value) {
            node->attr[index] = node->attr[--node->n_attr];
        } else {
            change_value(arena, dice, node->attr[index]->value);
        }
    }
}

// Gives every input that has the type or the size of one of them another, so that they still agree.
static void change_all_inputs(Dice *dice, Tf__NodeDef **nodes, size_t count) {
    bool retypes = roll(dice, 2), has_old = false;
    int64_t old = 0, changed = (int64_t)roll(dice, retypes ? TF__DATA_TYPE__DT_UINT64 + 1 : 3);
    size_t first = roll(dice, count), axis = roll(dice, MAX_RANK);
    for (size_t i = 0; i < count; i++) {
        const Tf__NodeDef *node = nodes[(first + i) % count];
        for (size_t j = 0; node->n_input == 0 && j < node->n_attr; j++) {
            Tf__AttrValue *value = node->attr[j]->value;
            if (retypes && value && value->value_case == TF__ATTR_VALUE__VALUE_TYPE) {
                old = has_old ? old : value->type;
                has_old = true;
                value->type = value->type == old ? (Tf__DataType)changed : value->type;
            }
            bool resizes = !retypes && value && value->value_case == TF__ATTR_VALUE__VALUE_SHAPE;
            for (size_t k = 0; resizes && k < value->shape->n_dim; k++) {
                Tf__Dim *dim = value->shape->dim[(axis + k) % value->shape->n_dim];
                old = has_old ? old : dim->size;
                has_old = true;
                dim->size = dim->size == old ? changed : dim->size;
            }
        }
    }
}

Status mutate_graph(Arena *arena, String *bytes, uint64_t seed) {
    Dice dice = {seed};
    Tf__GraphDef *graph;
    TRY(message_decode(arena, &tf__graph_def__descriptor, *bytes, &graph));
    REQUIRE(graph->n_node, RN_INVALID_MODEL, "the graph is empty");
    for (size_t changes = 1 + roll(&dice, 2); changes; changes--) {
        if (graph->library && graph->library->n_function && roll(&dice, 2)) {
            Tf__FunctionDef *function =
                graph->library->function[roll(&dice, graph->library->n_function)];
            REQUIRE(function->n_node_def, RN_INVALID_MODEL, "the function is empty");
            change_node(arena, &dice, function->node_def, function->n_node_def);
        } else if (!roll(&dice, 5)) {
            change_all_inputs(&dice, graph->node, graph->n_node);
        } else {
            change_node(arena, &dice, graph->node, graph->n_node);
        }
    }
    *bytes = message_encode(arena, &graph->base);
    return OK;
}
