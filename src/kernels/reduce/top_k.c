// The k largest elements of each row, and their places.
#include "kernels/bytes.h"
#include "kernels/kernel.h"
#include "kernels/reduce/params.h"
#include "kernels/wide.h"

VEC_BEGIN

enum { RANK_GROUP = TOP_SLACK / 2 / sizeof(int64_t) };

// An integer that orders as the number does. NaN is the largest.
VEC_INLINE int64_t rank_key(Wide x, Number type) {
    if (!number_is_real(type)) {
        return x.integer ^ wide_order_bias(type);
    }
    int64_t size = x.integer & INT64_MAX, most = INT64_MAX, sign = x.integer >> 63;
    if (type == NUMBER_F32) { // fewer bits to sort by
        int32_t bits;
        memcpy(&bits, &(float){(float)x.real}, sizeof bits);
        size = bits & INT32_MAX;
        most = INT32_MAX;
    }
    return x.real != x.real ? most : (size ^ sign) - sign;
}

typedef struct Candidate {
    int64_t key, index;
} Candidate;

// Keeps `list` falling, with equals in their order of arrival, and at most `limit` long.
VEC_INLINE ptrdiff_t rank_insert(Candidate *list, ptrdiff_t count, ptrdiff_t limit,
                                 Candidate next) {
    ptrdiff_t at = count < limit ? count : limit - 1;
    for (; at > 0 && list[at - 1].key < next.key; at--) {
        list[at] = list[at - 1];
    }
    list[at] = next;
    return count + (count < limit);
}

// A stable sort, falling: by insertion, or else by each byte in which the keys differ. Returns
// whichever of the two lists holds the result.
static Candidate *rank_sort(Candidate *list, Candidate *spare, ptrdiff_t count) {
    enum { FEW = 48, DIGITS = 256 };
    if (count <= FEW) {
        for (ptrdiff_t i = 0; i < count; i++) {
            rank_insert(list, i, count, list[i]);
        }
        return list;
    }
    int64_t largest = INT64_MIN;
    uint64_t varies = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        largest = list[i].key > largest ? list[i].key : largest;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        varies |= (uint64_t)largest - (uint64_t)list[i].key;
    }
#define RANK_DIGIT(key, shift) (((uint64_t)largest - (uint64_t)(key)) >> (shift) & (DIGITS - 1))
    uint32_t counts[DIGITS] = {0}, places[DIGITS];
    int shift = varies ? __builtin_ctzll(varies) : 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        counts[RANK_DIGIT(list[i].key, shift)]++;
    }
    while (varies) {
        varies &= ~((uint64_t)(DIGITS - 1) << shift);
        int next = varies ? __builtin_ctzll(varies) : 0;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            places[digit] = total;
            total += counts[digit];
            counts[digit] = 0;
        }
        for (ptrdiff_t i = 0; i < count; i++) {
            Candidate moved = list[i];
            spare[places[RANK_DIGIT(moved.key, shift)]++] = moved;
            if (varies) {
                counts[RANK_DIGIT(moved.key, next)]++;
            }
        }
        shift = next;
        Candidate *sorted = spare;
        spare = list;
        list = sorted;
    }
    return list;
}

// The k-th largest of some keys, which this spoils. Both arrays have room for RANK_GROUP more. Sets
// `ties` to how many of the k largest equal it.
static int64_t rank_select(int64_t *keys, int64_t *spare, ptrdiff_t count, ptrdiff_t k,
                           ptrdiff_t *ties) {
    enum { LUCKY_ROUNDS = 24 };
    uint64_t low = 0, high = UINT64_MAX, bias = (uint64_t)INT64_MIN; // the bounds of biased keys
    for (int round = 0;; round++) {
        // Halving the bounds ends within 64 rounds, whatever the order of the keys.
        uint64_t split =
            round < LUCKY_ROUNDS ? (uint64_t)keys[count / 2] ^ bias : low + (high - low) / 2;
        int64_t pivot = (int64_t)(split ^ bias);
        ptrdiff_t above = 0, below = 0;
        // A load may have to wait for the places of the stores before it, so loads go in groups.
        // The pivot, which is kept on neither side, fills the last one.
        for (ptrdiff_t i = 0; i < RANK_GROUP; i++) {
            keys[count + i] = pivot;
        }
        for (ptrdiff_t first = 0; first < count; first += RANK_GROUP) {
            int64_t group[RANK_GROUP];
            VEC_UNROLL
            for (int i = 0; i < RANK_GROUP; i++) {
                group[i] = keys[first + i];
            }
            VEC_UNROLL
            for (int i = 0; i < RANK_GROUP; i++) {
                keys[above] = spare[below] = group[i];
                above += group[i] > pivot;
                below += group[i] < pivot;
            }
        }
        if (k <= above) {
            low = split + 1;
            count = above;
        } else if (k <= count - below) {
            *ties = k - above;
            return pivot;
        } else {
            int64_t *emptied = keys;
            keys = spare;
            spare = emptied;
            high = split - 1;
            k -= count - below;
            count = below;
        }
    }
}

// Keeps the k largest, in their order of arrival, and returns one that has the least key of them.
static Candidate rank_cut(Candidate *list, Candidate *spare, ptrdiff_t count, ptrdiff_t k) {
    int64_t *keys = (int64_t *)spare;
    for (ptrdiff_t i = 0; i < count; i++) {
        keys[i] = list[i].key;
    }
    ptrdiff_t ties;
    Candidate bar = {rank_select(keys, keys + count + RANK_GROUP, count, k, &ties), 0};
    Candidate ahead = list[0];
    for (ptrdiff_t i = 1, kept = 0; kept < k; i++) {
        Candidate next = ahead;
        ahead = list[i]; // at most the first of `spare`
        bool is_tie = (next.key == bar.key) & (ties > 0);
        list[kept] = next;
        kept += (next.key > bar.key) | is_tie;
        ties -= is_tie;
        bar.index ^= (bar.index ^ next.index) & -(int64_t)is_tie;
    }
    return bar;
}

// How many floats from the first cannot beat `bar`, in whole vectors.
VEC_INLINE ptrdiff_t rank_skip(const float *x, ptrdiff_t count, float bar) {
    ptrdiff_t at = 0;
    while (at + VEC_LANES <= count && !vec_any(~vec_less_equal(vec_load(x + at), vec_splat(bar)))) {
        at += VEC_LANES;
    }
    return at;
}

// Lists the first `count` elements.
VEC_INLINE void rank_list(const char *x, Number type, ptrdiff_t count, Candidate *list) {
    for (ptrdiff_t at = 0; at < count; at += WIDE_RUN) {
        Wide room[WIDE_RUN];
        ptrdiff_t run = count - at < WIDE_RUN ? count - at : WIDE_RUN;
        const Wide *values = wide_load(type, x + at * number_size(type), room, run);
        for (ptrdiff_t i = 0; i < run; i++) {
            list[at + i] = (Candidate){rank_key(values[i], type), at + i};
        }
    }
}

// Collects what beats the k-th best so far. A short list stays sorted; a long one is cut
// whenever it fills.
static const Candidate *rank_top(const TopParams *p, const char *x, Candidate *room) {
    enum { SHORT = 32 };
    Candidate *list = room, *spare = room + p->capacity, bar = {0, -1};
    ptrdiff_t count = 0, k = p->k;
    Number type = p->type;
    if (k > SHORT && type == NUMBER_F32) {
        rank_list(x, NUMBER_F32, count = p->capacity, list);
    } else if (k > SHORT) {
        rank_list(x, type, count = p->capacity, list);
    }
    for (ptrdiff_t at = count; at < p->size;) {
        if (type == NUMBER_F32 && bar.index >= 0) {
            at += rank_skip((const float *)x + at, p->size - at, ((const float *)x)[bar.index]);
        }
        Wide loaded[WIDE_RUN];
        ptrdiff_t most = type == NUMBER_F32 ? VEC_LANES : WIDE_RUN;
        ptrdiff_t run = p->size - at < most ? p->size - at : most;
        const Wide *values = wide_load(type, x + at * number_size(type), loaded, run);
        for (ptrdiff_t i = 0; i < run; i++, at++) {
            Candidate next = {rank_key(values[i], type), at};
            if (bar.index >= 0 && next.key <= bar.key) {
                continue;
            }
            if (k <= SHORT) {
                count = rank_insert(list, count, k, next);
                bar = count == k ? list[k - 1] : bar;
                continue;
            }
            if (count == p->capacity) {
                bar = rank_cut(list, spare, count, k);
                count = k;
            }
            list[count++] = next;
        }
    }
    if (count > k) {
        rank_cut(list, spare, count, k);
    }
    return k <= SHORT ? list : rank_sort(list, spare, k);
}

DEFINE_KERNEL(top_k) {
    const TopParams *p = call->params;
    ptrdiff_t size = number_size(p->type), k = p->k;
    for (ptrdiff_t row = call->begin; row < (ptrdiff_t)call->end; row++) {
        const char *x = (const char *)call->buffers[0] + row * p->size * size;
        const Candidate *top = rank_top(p, x, call->scratch);
        char *values = (char *)call->buffers[1] + row * k * size;
        int32_t *indices = (int32_t *)call->buffers[2] + row * k;
        for (ptrdiff_t i = 0; i < k; i++, values += size) {
            const char *value = x + top[i].index * size;
            size == 4 ? bytes_copy(values, value, 4) : bytes_copy(values, value, size);
            indices[i] = (int32_t)top[i].index;
        }
    }
    return KERNEL_OK;
}

VEC_END
