/* The graphs under test, written as a user of weir would write them. */
#include "bridge.h"

#include <weir/reactive_ports.h>

static weir_runtime *runtime;

JNIEXPORT void Java_Subjects_start(JNIEnv *env, jclass type) {
    (void)type;
    runtime = weir_runtime_new(NULL);
    if (!runtime) bridge_throw(env, weir_last_error()->status);
}

/* Starts a graph and leaves it to the handles that were made from it. */
static bool launch(JNIEnv *env, weir_graph *graph) {
    weir_status status = weir_graph_start(graph);
    weir_graph_release(graph);
    bridge_throw(env, status);
    return status == WEIR_OK;
}

static jobject keep(JNIEnv *env, weir_graph *graph, jobject object) {
    jobject reference = (*env)->NewGlobalRef(env, object);
    return weir_graph_defer(graph, bridge_unref, reference) ? reference : NULL;
}

typedef struct range {
    int64_t next, count;
    jthrowable failure;
    jobject finished; /* a LongConsumer */
    weir_out *out;
} range;

static weir_status range_turn(weir_actor *self, void *state) {
    (void)self;
    range *r = state;
    if (r->next < r->count) {
        weir_put(r->out, &r->next);
        r->next++;
    }
    if (r->next < r->count) return WEIR_OK;
    if (!r->failure) return WEIR_DONE;
    return weir_fail_with(&(weir_error){.status = WEIR_EFAIL, .cause = r->failure});
}

static weir_status range_finish(weir_actor *self, void *state, weir_status outcome) {
    (void)self, (void)outcome;
    range *r = state;
    JNIEnv *env = bridge_env();
    jclass type = (*env)->GetObjectClass(env, r->finished);
    jmethodID accept = (*env)->GetMethodID(env, type, "accept", "(J)V");
    (*env)->DeleteLocalRef(env, type);
    (*env)->CallVoidMethod(env, r->finished, accept, (jlong)r->next);
    return (*env)->ExceptionCheck(env) ? WEIR_EFAIL : WEIR_OK;
}

static weir_out *build_range(weir_graph *graph, void *model) {
    range *r = weir_graph_alloc(graph, sizeof *r);
    if (!r) return NULL;
    *r = *(const range *)model;
    const weir_actor_options options = {.turn = range_turn, .state = r, .finish = range_finish};
    return r->out = weir_out_new(weir_actor_new_with(graph, &options), WEIR_TYPE(int64_t));
}

JNIEXPORT jobject Java_Subjects_range(JNIEnv *env, jclass type, jlong count, jthrowable failure,
                                      jobject finished) {
    (void)type;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    range *model = weir_graph_alloc(graph, sizeof *model);
    if (model)
        *model = (range){.count = count,
                         .failure = keep(env, graph, failure),
                         .finished = keep(env, graph, finished)};
    weir_publisher publisher = weir_publish_cold(graph, build_range, model, NULL);
    return launch(env, graph) ? bridge_publisher(env, publisher) : NULL;
}

typedef struct identity {
    weir_in *in;
    weir_out *out;
} identity;

static weir_status identity_turn(weir_actor *self, void *state) {
    (void)self;
    identity *i = state;
    int64_t item = 0;
    if (!weir_take(i->in, &item)) return WEIR_DONE;
    weir_put(i->out, &item);
    return WEIR_OK;
}

static weir_processor build_identity(weir_graph *graph, size_t capacity) {
    weir_processor processor = {0};
    identity *i = weir_graph_alloc(graph, sizeof *i);
    if (!i) return processor;
    weir_actor *actor = weir_actor_new(graph, "identity", identity_turn, i);
    i->in = weir_in_new(actor, WEIR_TYPE(int64_t));
    i->out = weir_out_new(actor, WEIR_TYPE(int64_t));
    weir_out *items = weir_subscriber_new(graph, &processor.subscriber, WEIR_TYPE(int64_t),
                                          &(weir_subscribe_options){.capacity = capacity});
    weir_link(items, i->in, capacity);
    processor.publisher = weir_publish(i->out, &(weir_publish_options){.capacity = capacity});
    return processor;
}

JNIEXPORT void Java_Subjects_identity(JNIEnv *env, jclass type, jint capacity,
                                      jobjectArray halves) {
    (void)type;
    weir_graph *graph = weir_graph_new(&(weir_graph_options){.runtime = runtime});
    weir_processor processor = build_identity(graph, (size_t)capacity);
    if (!launch(env, graph)) return;
    (*env)->SetObjectArrayElement(env, halves, 0, bridge_subscriber(env, processor.subscriber));
    (*env)->SetObjectArrayElement(env, halves, 1, bridge_publisher(env, processor.publisher));
}
