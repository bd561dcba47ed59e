// Runnel inside a C program: classifies one 8x8 picture with the demo's model.
//
//     cc embed.c $(pkg-config --cflags --libs runnel) && ./a.out ../digits/model
#include <runnel.h>

#include <stdio.h>

static const char *const drawing[8] = {
    "..####..", ".##..##.", ".##..##.", ".##..##.", ".##..##.", ".##..##.", ".##..##.", "..####..",
};

static rn_status *classify(const rn_model *model, rn_session *session) {
    float pixels[8 * 8];
    for (int i = 0; i < 8 * 8; i++) {
        pixels[i] = drawing[i / 8][i % 8] == '#' ? 255 : 0;
    }
    rn_tensor input = {RN_FLOAT32, 4, (const int64_t[]){1, 8, 8, 1}, pixels};
    rn_tensor output;
    const rn_signature *signature = NULL;
    rn_status *status = rn_model_find_signature(model, NULL, &signature);
    status = status ? status : rn_session_run(session, signature, &input, &output);
    if (!status) {
        const float *scores = output.data;
        int best = 0;
        for (int digit = 1; digit < output.dims[1]; digit++) {
            best = scores[digit] > scores[best] ? digit : best;
        }
        printf("digit %d, with score %.3f\n", best, scores[best]);
    }
    return status;
}

int main(int argc, char **argv) {
    rn_model *model = NULL;
    rn_session *session = NULL;
    rn_status *status = rn_model_load(argc > 1 ? argv[1] : "model", NULL, &model);
    status = status ? status : rn_session_create(model, &session);
    status = status ? status : classify(model, session);
    int failed = status != NULL;
    if (failed) {
        fprintf(stderr, "%s\n", rn_status_message(status));
    }
    rn_status_free(status);
    rn_session_free(session);
    rn_model_free(model);
    return failed;
}
