// tflite_outline(source, is_path): what runnel.lite needs to know of a file, as nested tuples.
#include "extension.h"

#include "formats/tflite/outline.h"

static PyObject *size_item(const void *shape, size_t index) {
    Size size = ((const Shape *)shape)->dims[index];
    return PyLong_FromLongLong(size < 0 ? -1 : size);
}

static PyObject *scale_item(const void *quant, size_t index) {
    return PyFloat_FromDouble(((const Quant *)quant)->scales[index]);
}

static PyObject *zero_point_item(const void *quant, size_t index) {
    return PyLong_FromLongLong(((const Quant *)quant)->zero_points[index]);
}

static PyObject *tensor_item(const void *tensors, size_t index) {
    const OutlineTensor *tensor = (const OutlineTensor *)tensors + index;
    const Type *type = tensor->type;
    const Quant *quant = type->quant;
    size_t rank = (size_t)type->shape.rank;
    size_t scales = quant ? quant->count : 0;
    return Py_BuildValue("NsNNNNi", text_from_model(tensor->name),
                         type->dtype < DT_STRING ? dtype_name(type->dtype) : "string",
                         tuple_from(rank, size_item, &type->shape),
                         tuple_from(rank, size_item, &tensor->signature),
                         tuple_from(scales, scale_item, quant),
                         tuple_from(scales, zero_point_item, quant), scales > 1 ? quant->axis : 0);
}

static PyObject *port_item(const void *ports, size_t index) {
    const OutlinePort *port = (const OutlinePort *)ports + index;
    return port->name ? Py_BuildValue("NL", text_from_model(port->name), (long long)port->tensor)
                      : PyLong_FromLongLong(port->tensor);
}

static PyObject *ports_tuple(OutlinePorts ports) {
    return tuple_from(ports.count, port_item, ports.at);
}

static PyObject *graph_item(const void *graphs, size_t index) {
    const OutlineGraph *graph = (const OutlineGraph *)graphs + index;
    return Py_BuildValue("NNN", tuple_from(graph->tensors.count, tensor_item, graph->tensors.at),
                         ports_tuple(graph->inputs), ports_tuple(graph->outputs));
}

static PyObject *signature_item(const void *signatures, size_t index) {
    const OutlineSignature *signature = (const OutlineSignature *)signatures + index;
    return Py_BuildValue("NLNN", text_from_model(signature->key), (long long)signature->graph,
                         ports_tuple(signature->inputs), ports_tuple(signature->outputs));
}

typedef struct Request {
    const char *source;
    Py_ssize_t size;
    int is_path;
    Arena *arena;
    Outline outline;
} Request;

static Status read_request(void *context) {
    Request *request = context;
    Arena *arena = request->arena = arena_create(NULL);
    const File *file =
        file_from_memory(arena, "the model in memory", request->source, (size_t)request->size);
    if (request->is_path) {
        TRY(file_open(arena, request->source, &file));
    }
    return tflite_outline(arena, file, &request->outline);
}

PyObject *outline_of_tflite(PyObject *module, PyObject *arguments) {
    (void)module;
    Request request = {0};
    if (!PyArg_ParseTuple(arguments, "y#p", &request.source, &request.size, &request.is_path)) {
        return NULL;
    }
    Status status = status_protect(read_request, &request);
    const Outline *outline = &request.outline;
    PyObject *result =
        status ? raise_fault(status)
               : Py_BuildValue(
                     "NNN", tuple_from(outline->graphs.count, graph_item, outline->graphs.at),
                     tuple_from(outline->signatures.count, signature_item, outline->signatures.at),
                     PyBool_FromLong(outline->has_state));
    arena_free(request.arena);
    return result;
}
