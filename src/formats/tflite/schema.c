// The table of builtin operators and their options.
#include "formats/tflite/schema.h"

static const char *const activations[] = {"NONE",     "RELU", "RELU_N1_TO_1", "RELU6", "TANH",
                                          "SIGN_BIT", NULL};
static const char *const paddings[] = {"SAME", "VALID", NULL};
static const char *const weight_formats[] = {"DEFAULT", "SHUFFLED4x16INT8", NULL};
static const char *const lstm_kernels[] = {"FULL", "BASIC", NULL};
static const char *const mirror_modes[] = {"REFLECT", "SYMMETRIC", NULL};

#define ACTIVATION(slot)                                                                           \
    { "fused_activation_function", slot, OPTION_CHOICE, 0, activations }
#define ASYMMETRIC(slot)                                                                           \
    { "asymmetric_quantize_inputs", slot, OPTION_BOOL }
#define PADDING                                                                                    \
    { "padding", 0, OPTION_CHOICE, 0, paddings }
#define OPTIONS(name, ...) static const BuiltinOption name##_options[] = {__VA_ARGS__, {0}}

OPTIONS(conv, PADDING, {"stride_w", 1, OPTION_INT}, {"stride_h", 2, OPTION_INT}, ACTIVATION(3),
        {"dilation_w_factor", 4, OPTION_INT, 1}, {"dilation_h_factor", 5, OPTION_INT, 1});
OPTIONS(depthwise, PADDING, {"stride_w", 1, OPTION_INT}, {"stride_h", 2, OPTION_INT},
        {"depth_multiplier", 3, OPTION_INT}, ACTIVATION(4), {"dilation_w_factor", 5, OPTION_INT, 1},
        {"dilation_h_factor", 6, OPTION_INT, 1});
OPTIONS(conv3d, PADDING, {"stride_d", 1, OPTION_INT}, {"stride_w", 2, OPTION_INT},
        {"stride_h", 3, OPTION_INT}, ACTIVATION(4), {"dilation_d_factor", 5, OPTION_INT, 1},
        {"dilation_w_factor", 6, OPTION_INT, 1}, {"dilation_h_factor", 7, OPTION_INT, 1});
OPTIONS(transpose_conv, PADDING, {"stride_w", 1, OPTION_INT}, {"stride_h", 2, OPTION_INT},
        ACTIVATION(3));
OPTIONS(pool, PADDING, {"stride_w", 1, OPTION_INT}, {"stride_h", 2, OPTION_INT},
        {"filter_width", 3, OPTION_INT}, {"filter_height", 4, OPTION_INT}, ACTIVATION(5));
OPTIONS(activation, ACTIVATION(0));
OPTIONS(add, ACTIVATION(0), {"pot_scale_int16", 1, OPTION_BOOL, 1});
OPTIONS(concatenation, {"axis", 0, OPTION_INT}, ACTIVATION(1));
OPTIONS(fully_connected, ACTIVATION(0), {"weights_format", 1, OPTION_CHOICE, 0, weight_formats},
        {"keep_num_dims", 2, OPTION_BOOL}, ASYMMETRIC(3));
OPTIONS(batch_matmul, {"adj_x", 0, OPTION_BOOL}, {"adj_y", 1, OPTION_BOOL}, ASYMMETRIC(2));
OPTIONS(svdf, {"rank", 0, OPTION_INT}, ACTIVATION(1), ASYMMETRIC(2));
OPTIONS(rnn, ACTIVATION(0), ASYMMETRIC(1));
OPTIONS(sequence_rnn, {"time_major", 0, OPTION_BOOL}, ACTIVATION(1), ASYMMETRIC(2));
OPTIONS(two_way_rnn, {"time_major", 0, OPTION_BOOL}, ACTIVATION(1),
        {"merge_outputs", 2, OPTION_BOOL}, ASYMMETRIC(3));
OPTIONS(lstm, ACTIVATION(0), {"cell_clip", 1, OPTION_FLOAT}, {"proj_clip", 2, OPTION_FLOAT},
        {"kernel_type", 3, OPTION_CHOICE, 0, lstm_kernels}, ASYMMETRIC(4));
OPTIONS(sequence_lstm, ACTIVATION(0), {"cell_clip", 1, OPTION_FLOAT},
        {"proj_clip", 2, OPTION_FLOAT}, {"time_major", 3, OPTION_BOOL}, ASYMMETRIC(4),
        {"diagonal_recurrent_tensors", 5, OPTION_BOOL});
OPTIONS(two_way_lstm, ACTIVATION(0), {"cell_clip", 1, OPTION_FLOAT}, {"proj_clip", 2, OPTION_FLOAT},
        {"merge_outputs", 3, OPTION_BOOL}, {"time_major", 4, OPTION_BOOL, 1}, ASYMMETRIC(5));
OPTIONS(softmax, {"beta", 0, OPTION_FLOAT});
OPTIONS(response_norm, {"radius", 0, OPTION_INT}, {"bias", 1, OPTION_FLOAT},
        {"alpha", 2, OPTION_FLOAT}, {"beta", 3, OPTION_FLOAT});
OPTIONS(bilinear, {"align_corners", 2, OPTION_BOOL}, {"half_pixel_centers", 3, OPTION_BOOL});
OPTIONS(nearest, {"align_corners", 0, OPTION_BOOL}, {"half_pixel_centers", 1, OPTION_BOOL});
OPTIONS(reshape, {"new_shape", 0, OPTION_INTS});
OPTIONS(block, {"block_size", 0, OPTION_INT});
OPTIONS(gather, {"axis", 0, OPTION_INT}, {"batch_dims", 1, OPTION_INT});
OPTIONS(reducer, {"keep_dims", 0, OPTION_BOOL});
OPTIONS(squeeze, {"squeeze_dims", 0, OPTION_INTS});
OPTIONS(split, {"num_splits", 0, OPTION_INT});
OPTIONS(strided_slice, {"begin_mask", 0, OPTION_INT}, {"end_mask", 1, OPTION_INT},
        {"ellipsis_mask", 2, OPTION_INT}, {"new_axis_mask", 3, OPTION_INT},
        {"shrink_axis_mask", 4, OPTION_INT}, {"offset", 5, OPTION_BOOL});
OPTIONS(arg, {"output_type", 0, OPTION_DTYPE});
OPTIONS(shape, {"out_type", 0, OPTION_DTYPE});
OPTIONS(sparse_to_dense, {"validate_indices", 0, OPTION_BOOL});
OPTIONS(fake_quant, {"min", 0, OPTION_FLOAT}, {"max", 1, OPTION_FLOAT}, {"num_bits", 2, OPTION_INT},
        {"narrow_range", 3, OPTION_BOOL});
OPTIONS(pack, {"values_count", 0, OPTION_INT}, {"axis", 1, OPTION_INT});
OPTIONS(one_hot, {"axis", 0, OPTION_INT});
OPTIONS(unpack, {"num", 0, OPTION_INT}, {"axis", 1, OPTION_INT});
OPTIONS(leaky_relu, {"alpha", 0, OPTION_FLOAT});
OPTIONS(mirror_pad, {"mode", 0, OPTION_CHOICE, 0, mirror_modes});
OPTIONS(unique, {"idx_out_type", 0, OPTION_DTYPE, 2});
OPTIONS(reverse_sequence, {"seq_dim", 0, OPTION_INT}, {"batch_dim", 1, OPTION_INT});
OPTIONS(branch, {"then_subgraph_index", 0, OPTION_INT}, {"else_subgraph_index", 1, OPTION_INT});
OPTIONS(loop, {"cond_subgraph_index", 0, OPTION_INT}, {"body_subgraph_index", 1, OPTION_INT});
OPTIONS(call, {"subgraph_index", 0, OPTION_INT});
OPTIONS(composite, {"subgraph_index", 1, OPTION_INT});
OPTIONS(cumsum, {"exclusive", 0, OPTION_BOOL}, {"reverse", 1, OPTION_BOOL});
OPTIONS(hashtable, {"table_id", 0, OPTION_INT}, {"key_dtype", 1, OPTION_DTYPE},
        {"value_dtype", 2, OPTION_DTYPE});
OPTIONS(var_handle, {"container", 0, OPTION_STRING}, {"shared_name", 1, OPTION_STRING});
OPTIONS(random, {"seed", 0, OPTION_LONG}, {"seed2", 1, OPTION_LONG});
OPTIONS(bucketize, {"boundaries", 0, OPTION_FLOATS});
OPTIONS(gelu, {"approximate", 0, OPTION_BOOL});

static const Builtin builtins[] = {
    [0] = {"tfl.add", 11, add_options},
    [1] = {"tfl.average_pool_2d", 5, pool_options},
    [2] = {"tfl.concatenation", 10, concatenation_options},
    [3] = {"tfl.conv_2d", 1, conv_options},
    [4] = {"tfl.depthwise_conv_2d", 2, depthwise_options},
    [5] = {"tfl.depth_to_space", 94, block_options},
    [6] = {"tfl.dequantize", 38},
    [7] = {"tfl.embedding_lookup"},
    [8] = {"tfl.floor"},
    [9] = {"tfl.fully_connected", 8, fully_connected_options},
    [10] = {"tfl.hashtable_lookup"},
    [11] = {"tfl.l2_normalization", 12, activation_options},
    [12] = {"tfl.l2_pool_2d", 5, pool_options},
    [13] = {"tfl.local_response_normalization", 13, response_norm_options},
    [14] = {"tfl.logistic"},
    [15] = {"tfl.lsh_projection", 4},
    [16] = {"tfl.lstm", 14, lstm_options},
    [17] = {"tfl.max_pool_2d", 5, pool_options},
    [18] = {"tfl.mul", 21, activation_options},
    [19] = {"tfl.relu"},
    [20] = {"tfl.relu_n1_to_1"},
    [21] = {"tfl.relu6"},
    [22] = {"tfl.reshape", 17, reshape_options},
    [23] = {"tfl.resize_bilinear", 15, bilinear_options},
    [24] = {"tfl.rnn", 7, rnn_options},
    [25] = {"tfl.softmax", 9, softmax_options},
    [26] = {"tfl.space_to_depth", 19, block_options},
    [27] = {"tfl.svdf", 6, svdf_options},
    [28] = {"tfl.tanh"},
    [29] = {"tfl.concat_embeddings", 3},
    [30] = {"tfl.skip_gram", 18},
    [31] = {"tfl.call", 16, call_options},
    [32] = {"tfl.custom"},
    [33] = {"tfl.embedding_lookup_sparse", 20},
    [34] = {"tfl.pad", 22},
    [35] = {"tfl.unidirectional_sequence_rnn", 31, sequence_rnn_options},
    [36] = {"tfl.gather", 23, gather_options},
    [37] = {"tfl.batch_to_space_nd", 24},
    [38] = {"tfl.space_to_batch_nd", 25},
    [39] = {"tfl.transpose", 26},
    [40] = {"tfl.mean", 27, reducer_options},
    [41] = {"tfl.sub", 28, add_options},
    [42] = {"tfl.div", 29, activation_options},
    [43] = {"tfl.squeeze", 30, squeeze_options},
    [44] = {"tfl.unidirectional_sequence_lstm", 71, sequence_lstm_options},
    [45] = {"tfl.strided_slice", 32, strided_slice_options},
    [46] = {"tfl.bidirectional_sequence_rnn", 70, two_way_rnn_options},
    [47] = {"tfl.exp", 33},
    [48] = {"tfl.topk_v2", 34},
    [49] = {"tfl.split", 35, split_options},
    [50] = {"tfl.log_softmax", 36},
    [51] = {"tfl.delegate"},
    [52] = {"tfl.bidirectional_sequence_lstm", 69, two_way_lstm_options},
    [53] = {"tfl.cast", 37},
    [54] = {"tfl.prelu"},
    [55] = {"tfl.maximum", 39},
    [56] = {"tfl.arg_max", 40, arg_options},
    [57] = {"tfl.minimum", 39},
    [58] = {"tfl.less", 41},
    [59] = {"tfl.neg", 42},
    [60] = {"tfl.padv2", 43},
    [61] = {"tfl.greater", 44},
    [62] = {"tfl.greater_equal", 45},
    [63] = {"tfl.less_equal", 46},
    [64] = {"tfl.select", 47},
    [65] = {"tfl.slice", 48},
    [66] = {"tfl.sin"},
    [67] = {"tfl.transpose_conv", 49, transpose_conv_options},
    [68] = {"tfl.sparse_to_dense", 50, sparse_to_dense_options},
    [69] = {"tfl.tile", 51},
    [70] = {"tfl.expand_dims", 52},
    [71] = {"tfl.equal", 53},
    [72] = {"tfl.not_equal", 54},
    [73] = {"tfl.log"},
    [74] = {"tfl.sum", 27, reducer_options},
    [75] = {"tfl.sqrt"},
    [76] = {"tfl.rsqrt"},
    [77] = {"tfl.shape", 55, shape_options},
    [78] = {"tfl.pow", 56},
    [79] = {"tfl.arg_min", 57, arg_options},
    [80] = {"tfl.fake_quant", 58, fake_quant_options},
    [81] = {"tfl.reduce_prod", 27, reducer_options},
    [82] = {"tfl.reduce_max", 27, reducer_options},
    [83] = {"tfl.pack", 59, pack_options},
    [84] = {"tfl.logical_or", 60},
    [85] = {"tfl.one_hot", 61, one_hot_options},
    [86] = {"tfl.logical_and", 62},
    [87] = {"tfl.logical_not", 63},
    [88] = {"tfl.unpack", 64, unpack_options},
    [89] = {"tfl.reduce_min", 27, reducer_options},
    [90] = {"tfl.floor_div", 65},
    [91] = {"tfl.reduce_any", 27, reducer_options},
    [92] = {"tfl.square", 66},
    [93] = {"tfl.zeros_like", 67},
    [94] = {"tfl.fill", 68},
    [95] = {"tfl.floor_mod", 72},
    [96] = {"tfl.range", 73},
    [97] = {"tfl.resize_nearest_neighbor", 74, nearest_options},
    [98] = {"tfl.leaky_relu", 75, leaky_relu_options},
    [99] = {"tfl.squared_difference", 76},
    [100] = {"tfl.mirror_pad", 77, mirror_pad_options},
    [101] = {"tfl.abs", 78},
    [102] = {"tfl.split_v", 79, split_options},
    [103] = {"tfl.unique", 80, unique_options},
    [104] = {"tfl.ceil"},
    [105] = {"tfl.reverse_v2", 81},
    [106] = {"tfl.add_n", 82},
    [107] = {"tfl.gather_nd", 83},
    [108] = {"tfl.cos", 84},
    [109] = {"tfl.where", 85},
    [110] = {"tfl.rank", 86},
    [111] = {"tfl.elu"},
    [112] = {"tfl.reverse_sequence", 87, reverse_sequence_options},
    [113] = {"tfl.matrix_diag", 88},
    [114] = {"tfl.quantize", 89},
    [115] = {"tfl.matrix_set_diag", 90},
    [116] = {"tfl.round"},
    [117] = {"tfl.hard_swish", 91},
    [118] = {"tfl.if", 92, branch_options},
    [119] = {"tfl.while", 93, loop_options},
    [120] = {"tfl.non_max_suppression_v4", 95},
    [121] = {"tfl.non_max_suppression_v5", 96},
    [122] = {"tfl.scatter_nd", 97},
    [123] = {"tfl.select_v2", 98},
    [124] = {"tfl.densify", 99},
    [125] = {"tfl.segment_sum", 100},
    [126] = {"tfl.batch_matmul", 101, batch_matmul_options},
    [128] = {"tfl.cumsum", 102, cumsum_options},
    [129] = {"tfl.call_once", 103, call_options},
    [130] = {"tfl.broadcast_to", 104},
    [131] = {"tfl.rfft2d", 105},
    [132] = {"tfl.conv_3d", 106, conv3d_options},
    [133] = {"tfl.imag"},
    [134] = {"tfl.real"},
    [135] = {"tfl.complex_abs"},
    [136] = {"tfl.hashtable", 107, hashtable_options},
    [137] = {"tfl.hashtable_find", 108},
    [138] = {"tfl.hashtable_import", 109},
    [139] = {"tfl.hashtable_size", 110},
    [140] = {"tfl.reduce_all", 27, reducer_options},
    [141] = {"tfl.conv_3d_transpose", 106, conv3d_options},
    [142] = {"tfl.var_handle", 111, var_handle_options},
    [143] = {"tfl.read_variable", 112},
    [144] = {"tfl.assign_variable", 113},
    [145] = {"tfl.broadcast_args"},
    [146] = {"tfl.random_standard_normal", 114, random_options},
    [147] = {"tfl.bucketize", 115, bucketize_options},
    [148] = {"tfl.random_uniform", 114, random_options},
    [149] = {"tfl.multinomial", 114, random_options},
    [150] = {"tfl.gelu", 116, gelu_options},
    [151] = {"tfl.dynamic_update_slice", 117},
    [152] = {"tfl.relu_0_to_1"},
    [153] = {"tfl.unsorted_segment_prod", 118},
    [154] = {"tfl.unsorted_segment_max", 119},
    [155] = {"tfl.unsorted_segment_sum", 121},
    [156] = {"tfl.atan2", 122},
    [157] = {"tfl.unsorted_segment_min", 120},
    [158] = {"tfl.sign", 123},
    [159] = {"tfl.bitcast", 124},
    [160] = {"tfl.bitwise_xor", 125},
    [161] = {"tfl.right_shift", 126},
    [162] = {"stablehlo.logistic"},
    [163] = {"stablehlo.add"},
    [164] = {"stablehlo.divide"},
    [165] = {"stablehlo.multiply"},
    [166] = {"stablehlo.maximum"},
    [167] = {"stablehlo.reshape"},
    [168] = {"stablehlo.clamp"},
    [169] = {"stablehlo.concatenate"},
    [170] = {"stablehlo.broadcast_in_dim"},
    [171] = {"stablehlo.convolution"},
    [172] = {"stablehlo.slice"},
    [173] = {"stablehlo.custom_call"},
    [174] = {"stablehlo.reduce"},
    [175] = {"stablehlo.abs"},
    [176] = {"stablehlo.and"},
    [177] = {"stablehlo.cosine"},
    [178] = {"stablehlo.exponential"},
    [179] = {"stablehlo.floor"},
    [180] = {"stablehlo.log"},
    [181] = {"stablehlo.minimum"},
    [182] = {"stablehlo.negate"},
    [183] = {"stablehlo.or"},
    [184] = {"stablehlo.power"},
    [185] = {"stablehlo.remainder"},
    [186] = {"stablehlo.rsqrt"},
    [187] = {"stablehlo.select"},
    [188] = {"stablehlo.subtract"},
    [189] = {"stablehlo.tanh"},
    [190] = {"stablehlo.scatter"},
    [191] = {"stablehlo.compare"},
    [192] = {"stablehlo.convert"},
    [193] = {"stablehlo.dynamic_slice"},
    [194] = {"stablehlo.dynamic_update_slice"},
    [195] = {"stablehlo.pad"},
    [196] = {"stablehlo.iota"},
    [197] = {"stablehlo.dot_general"},
    [198] = {"stablehlo.reduce_window"},
    [199] = {"stablehlo.sort"},
    [200] = {"stablehlo.while"},
    [201] = {"stablehlo.gather"},
    [202] = {"stablehlo.transpose"},
    [203] = {"tfl.dilate", -18},
    [204] = {"stablehlo.rng_bit_generator"},
    [205] = {"tfl.reduce_window", -20},
    [206] = {"stablehlo.composite", -21, composite_options},
    [207] = {"stablehlo.shift_left"},
    [208] = {"stablehlo.cbrt"},
    [209] = {"stablehlo.case"},
};

const char *const tflite_lstm_intermediates[TFL_LSTM_INTERMEDIATES] = {
    "input_to_input_intermediate",         "input_to_forget_intermediate",
    "input_to_cell_intermediate",          "input_to_output_intermediate",
    "effective_hidden_scale_intermediate",
};

DType tflite_dtype(int64_t code) {
    static const DType dtypes[] = {
        DT_F32, DT_F16,  DT_I32, DT_U8,       DT_I64,     DT_STRING, DT_BOOL, DT_I16, DT_C64, DT_I8,
        DT_F64, DT_C128, DT_U64, DT_RESOURCE, DT_VARIANT, DT_U32,    DT_U16,  DT_I8,  DT_BF16};
    return code >= 0 && code < (int64_t)COUNT_OF(dtypes) ? dtypes[code] : DT_NONE;
}

const Builtin *tflite_builtin(int64_t code) {
    bool known = code >= 0 && code < (int64_t)COUNT_OF(builtins) && builtins[code].name;
    return known ? &builtins[code] : NULL;
}

int tflite_builtin_code(const char *name) {
    for (size_t code = 0; code < COUNT_OF(builtins); code++) {
        if (builtins[code].name && strcmp(builtins[code].name, name) == 0) {
            return (int)code;
        }
    }
    return -1;
}
