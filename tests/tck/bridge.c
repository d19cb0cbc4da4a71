/* Forwards calls between the C and the Java interfaces, and converts values. It enforces no rule,
 * for that would hide whether the C code does: even a null goes through, as a null. */
#include "bridge.h"

#include <stdatomic.h>
#include <stdlib.h>

static JavaVM *vm;
static jclass long_class, publisher_class, subscriber_class, subscription_class, bridge_class;
static jmethodID box, unbox, new_publisher, new_subscriber, new_subscription, to_throwable;
static jmethodID request_method, cancel_method;
static jmethodID subscribe_method, next_method, error_method, complete_method;

static jclass find(JNIEnv *env, const char *name) {
    return (*env)->NewGlobalRef(env, (*env)->FindClass(env, name));
}

JNIEXPORT jint JNI_OnLoad(JavaVM *machine, void *reserved) {
    (void)reserved;
    vm = machine;
    JNIEnv *env = bridge_env();
    long_class = find(env, "java/lang/Long");
    box = (*env)->GetStaticMethodID(env, long_class, "valueOf", "(J)Ljava/lang/Long;");
    unbox = (*env)->GetMethodID(env, long_class, "longValue", "()J");
    bridge_class = find(env, "Bridge");
    to_throwable = (*env)->GetStaticMethodID(env, bridge_class, "throwable",
                                             "(ZLjava/lang/String;)Ljava/lang/Throwable;");
    publisher_class = find(env, "Bridge$Pub");
    new_publisher = (*env)->GetMethodID(env, publisher_class, "<init>", "(JJ)V");
    subscriber_class = find(env, "Bridge$Sub");
    new_subscriber = (*env)->GetMethodID(env, subscriber_class, "<init>", "(JJ)V");
    subscription_class = find(env, "Bridge$Link");
    new_subscription = (*env)->GetMethodID(env, subscription_class, "<init>", "(JJ)V");

    jclass type = (*env)->FindClass(env, "org/reactivestreams/Subscription");
    request_method = (*env)->GetMethodID(env, type, "request", "(J)V");
    cancel_method = (*env)->GetMethodID(env, type, "cancel", "()V");
    type = (*env)->FindClass(env, "org/reactivestreams/Subscriber");
    subscribe_method =
        (*env)->GetMethodID(env, type, "onSubscribe", "(Lorg/reactivestreams/Subscription;)V");
    next_method = (*env)->GetMethodID(env, type, "onNext", "(Ljava/lang/Object;)V");
    error_method = (*env)->GetMethodID(env, type, "onError", "(Ljava/lang/Throwable;)V");
    complete_method = (*env)->GetMethodID(env, type, "onComplete", "()V");
    return JNI_VERSION_1_8;
}

JNIEnv *bridge_env(void) {
    void *env = NULL;
    if ((*vm)->AttachCurrentThreadAsDaemon(vm, &env, NULL) != JNI_OK) abort();
    return env;
}

void bridge_unref(void *reference) {
    JNIEnv *env = bridge_env();
    (*env)->DeleteGlobalRef(env, reference);
}

/* Values. */

static jlong number(const void *pointer) { return (jlong)(intptr_t)pointer; }

static void *pointer(jlong number) {
    return (void *)(intptr_t)number; // NOLINT(performance-no-int-to-ptr): Java has no pointers
}

jobject bridge_publisher(JNIEnv *env, weir_publisher publisher) {
    return (*env)->NewObject(env, publisher_class, new_publisher, number(publisher.ops),
                             number(publisher.context));
}

jobject bridge_subscriber(JNIEnv *env, weir_subscriber subscriber) {
    return (*env)->NewObject(env, subscriber_class, new_subscriber, number(subscriber.ops),
                             number(subscriber.context));
}

void bridge_throw(JNIEnv *env, weir_status status) {
    if (status >= WEIR_OK || status == WEIR_CANCELLED) return;
    const char *type = status == WEIR_EINVAL ? "java/lang/NullPointerException"
                                             : "java/lang/IllegalStateException";
    (*env)->ThrowNew(env, (*env)->FindClass(env, type), weir_last_error()->message);
}

/* The status for how a Java method has returned. */
static weir_status returned(JNIEnv *env) {
    if (!(*env)->ExceptionCheck(env)) return WEIR_OK;
    (*env)->ExceptionDescribe(env);
    return weir_fail(WEIR_EFAIL, "a Java method threw an exception");
}

/* Calls a method with a local reference, which a worker thread would otherwise keep for ever. */
static weir_status call_with(JNIEnv *env, jobject object, jmethodID method, jobject argument) {
    if (returned(env) != WEIR_OK) return WEIR_EFAIL;
    (*env)->CallVoidMethod(env, object, method, argument);
    (*env)->DeleteLocalRef(env, argument);
    return returned(env);
}

/* A counted Java object. */

typedef struct counted {
    atomic_size_t handles;
    jobject object;
} counted;

static counted *count(JNIEnv *env, jobject object) {
    counted *c = malloc(sizeof *c);
    if (!c) abort();
    *c = (counted){1, (*env)->NewGlobalRef(env, object)};
    return c;
}

static void retain(void *context) {
    counted *c = context;
    c->handles++;
}

static void release(void *context) {
    counted *c = context;
    if (--c->handles) return;
    bridge_unref(c->object);
    free(c);
}

/* A Java subscription, for C. */

static void request(void *context, int64_t items) {
    JNIEnv *env = bridge_env();
    (*env)->CallVoidMethod(env, ((counted *)context)->object, request_method, (jlong)items);
    returned(env);
}

static void cancel(void *context) {
    JNIEnv *env = bridge_env();
    (*env)->CallVoidMethod(env, ((counted *)context)->object, cancel_method);
    returned(env);
}

static const weir_subscription_ops java_subscription = {request, cancel, retain, release};

/* A Java subscriber, for C. */

static weir_status on_subscribe(void *subscriber, weir_subscription subscription) {
    JNIEnv *env = bridge_env();
    weir_subscription_retain(subscription);
    return call_with(env, subscriber, subscribe_method,
                     (*env)->NewObject(env, subscription_class, new_subscription,
                                       number(subscription.ops), number(subscription.context)));
}

static weir_status on_next(void *subscriber, const void *item, size_t size) {
    (void)size;
    JNIEnv *env = bridge_env();
    return call_with(env, subscriber, next_method,
                     (*env)->CallStaticObjectMethod(env, long_class, box, *(const jlong *)item));
}

static weir_status on_error(void *subscriber, const weir_error *error, const weir_keeper *keeper) {
    (void)keeper;
    JNIEnv *env = bridge_env();
    jobject throwable = NULL;
    if (error->cause) {
        throwable = (*env)->NewLocalRef(env, pointer(number(error->cause)));
    } else {
        jstring message = (*env)->NewStringUTF(env, error->message);
        throwable = (*env)->CallStaticObjectMethod(env, bridge_class, to_throwable,
                                                   error->status == WEIR_EINVAL, message);
        (*env)->DeleteLocalRef(env, message);
    }
    return call_with(env, subscriber, error_method, throwable);
}

static weir_status on_complete(void *subscriber) {
    JNIEnv *env = bridge_env();
    (*env)->CallVoidMethod(env, subscriber, complete_method);
    return returned(env);
}

static const weir_subscriber_ops java_subscriber = {.on_subscribe = on_subscribe,
                                                    .on_next = on_next,
                                                    .on_error = on_error,
                                                    .on_complete = on_complete,
                                                    .release = bridge_unref};

/* C handles, for Java. `self` keeps the handle from being released during the call. */

JNIEXPORT void Java_Bridge_subscribe(JNIEnv *env, jobject self, jlong table, jlong context,
                                     jobject object) {
    (void)self;
    weir_subscriber subscriber = {0};
    if (object) subscriber = (weir_subscriber){&java_subscriber, (*env)->NewGlobalRef(env, object)};
    const weir_publisher_ops *ops = pointer(table);
    bridge_throw(env, ops->subscribe(pointer(context), subscriber));
}

JNIEXPORT void Java_Bridge_onSubscribe(JNIEnv *env, jobject self, jlong table, jlong context,
                                       jobject object) {
    (void)self;
    weir_subscription subscription = {0};
    if (object) subscription = (weir_subscription){&java_subscription, count(env, object)};
    const weir_subscriber_ops *ops = pointer(table);
    weir_status status = ops->on_subscribe(pointer(context), subscription);
    weir_subscription_release(subscription);
    bridge_throw(env, status);
}

JNIEXPORT void Java_Bridge_onNext(JNIEnv *env, jobject self, jlong table, jlong context,
                                  jobject object) {
    (void)self;
    const int64_t item = object ? (*env)->CallLongMethod(env, object, unbox) : 0;
    if ((*env)->ExceptionCheck(env)) return;
    const weir_subscriber_ops *ops = pointer(table);
    bridge_throw(env, ops->on_next(pointer(context), object ? &item : NULL, sizeof item));
}

JNIEXPORT void Java_Bridge_onError(JNIEnv *env, jobject self, jlong table, jlong context,
                                   jobject object) {
    (void)self;
    counted *payload = count(env, object);
    const weir_error error = {
        .status = WEIR_EFAIL, .cause = payload->object, .message = "a Java exception"};
    const weir_keeper keeper = {retain, release, payload};
    const weir_subscriber_ops *ops = pointer(table);
    weir_status status = ops->on_error(pointer(context), object ? &error : NULL, &keeper);
    release(payload);
    bridge_throw(env, status);
}

JNIEXPORT void Java_Bridge_onComplete(JNIEnv *env, jobject self, jlong table, jlong context) {
    (void)self;
    const weir_subscriber_ops *ops = pointer(table);
    bridge_throw(env, ops->on_complete(pointer(context)));
}

JNIEXPORT void Java_Bridge_request(JNIEnv *env, jobject self, jlong table, jlong context,
                                   jlong items) {
    (void)env, (void)self;
    weir_subscription_request((weir_subscription){pointer(table), pointer(context)}, items);
}

JNIEXPORT void Java_Bridge_cancel(JNIEnv *env, jobject self, jlong table, jlong context) {
    (void)env, (void)self;
    weir_subscription_cancel((weir_subscription){pointer(table), pointer(context)});
}

JNIEXPORT void Java_Bridge_releasePublisher(JNIEnv *env, jclass type, jlong table, jlong context) {
    (void)env, (void)type;
    weir_publisher_release((weir_publisher){pointer(table), pointer(context)});
}

JNIEXPORT void Java_Bridge_releaseSubscriber(JNIEnv *env, jclass type, jlong table, jlong context) {
    (void)env, (void)type;
    weir_subscriber_release((weir_subscriber){pointer(table), pointer(context)});
}

JNIEXPORT void Java_Bridge_releaseSubscription(JNIEnv *env, jclass type, jlong table,
                                               jlong context) {
    (void)env, (void)type;
    weir_subscription_release((weir_subscription){pointer(table), pointer(context)});
}
