/* What the graphs under test need of the bridge. Items are int64_t, and the cause of an error is a
 * global reference to a Throwable. */
#ifndef WEIR_TESTS_TCK_BRIDGE_H
#define WEIR_TESTS_TCK_BRIDGE_H

#include <jni.h>
#include <weir/reactive.h>

/* This thread's environment. */
JNIEnv *bridge_env(void);

/* Deletes a global reference. */
void bridge_unref(void *reference);

/* Java objects that take over a handle. */
jobject bridge_publisher(JNIEnv *env, weir_publisher publisher);
jobject bridge_subscriber(JNIEnv *env, weir_subscriber subscriber);

/* Throws what a failed call's status and the last error stand for. */
void bridge_throw(JNIEnv *env, weir_status status);

#endif
