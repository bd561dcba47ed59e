// LiteRT's custom ops.
#include "formats/tflite/custom.h"

#include "formats/tensorflow/attrs.h"
#include "formats/tflite/flexbuffer.h"

// Longer options are an accelerator's compiled model, which is of no use here.
enum { LONGEST_OPTIONS = 1 << 16 };

typedef struct Map {
    Arena *arena;
    String options;
    AttrList attrs;
} Map;

static Status read_map(void *context) {
    Map *map = context;
    map->attrs = flex_map_attrs(map->arena, map->options);
    return OK;
}

OpName *custom_op_decode(Module *module, const char *code, String options, AttrList *attrs) {
    static const char *const with_maps[] = {"TFLite_Detection_PostProcess", "AudioSpectrogram",
                                            "Mfcc"};
    Arena *arena = module->arena;
    if (strncmp(code, "Flex", 4) == 0) {
        OpName *name = NULL;
        status_unwind_if(node_def_decode(module, flex_vector_string(options, 1), &name, attrs));
        return name;
    }
    bool must_be_map = false;
    for (size_t i = 0; i < COUNT_OF(with_maps); i++) {
        must_be_map = must_be_map || strcmp(code, with_maps[i]) == 0;
    }
    // Other ops may keep anything there. A composite or a callback sees the bytes, and any map.
    bool is_kept = !must_be_map && options.size > 0 && options.size <= LONGEST_OPTIONS;
    Map map = {arena, options};
    Status status = must_be_map || is_kept ? status_protect(read_map, &map) : OK;
    status_unwind_if(must_be_map || rn_status_code(status) == RN_EXHAUSTED ? status : OK);
    rn_status_free(status);
    ARRAY(NamedAttr) all = {0};
    if (is_kept) {
        ARRAY_PUSH(arena, all, (NamedAttr){"custom_option", attr_string(arena, options)});
    }
    for (size_t i = 0; i < map.attrs.count; i++) {
        ARRAY_PUSH(arena, all, map.attrs.at[i]);
    }
    *attrs = (AttrList){all.at, all.count};
    return module_name(module, string_from(arena_printf(arena, "tfl.custom.%s", code)));
}
