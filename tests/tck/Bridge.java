import java.lang.ref.Cleaner;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;

/**
 * C handles as Java objects. Every call is forwarded as it is, and a handle is released when the
 * collector finds its object unreachable.
 */
abstract class Bridge {
    private static final Cleaner CLEANER = Cleaner.create();

    /** A weir_publisher. */
    static final class Pub extends Bridge implements Publisher<Long> {
        private final long ops;
        private final long context;

        Pub(long ops, long context) {
            super(() -> releasePublisher(ops, context));
            this.ops = ops;
            this.context = context;
        }

        @Override
        public void subscribe(Subscriber<? super Long> subscriber) {
            subscribe(ops, context, subscriber);
        }
    }

    /** A weir_subscriber. */
    static final class Sub extends Bridge implements Subscriber<Long> {
        private final long ops;
        private final long context;

        Sub(long ops, long context) {
            super(() -> releaseSubscriber(ops, context));
            this.ops = ops;
            this.context = context;
        }

        @Override
        public void onSubscribe(Subscription subscription) {
            onSubscribe(ops, context, subscription);
        }

        @Override
        public void onNext(Long item) {
            onNext(ops, context, item);
        }

        @Override
        public void onError(Throwable error) {
            onError(ops, context, error);
        }

        @Override
        public void onComplete() {
            onComplete(ops, context);
        }
    }

    /** A weir_subscription. */
    static final class Link extends Bridge implements Subscription {
        private final long ops;
        private final long context;

        Link(long ops, long context) {
            super(() -> releaseSubscription(ops, context));
            this.ops = ops;
            this.context = context;
        }

        @Override
        public void request(long count) {
            request(ops, context, count);
        }

        @Override
        public void cancel() {
            cancel(ops, context);
        }
    }

    Bridge(Runnable release) { CLEANER.register(this, release); }

    /** An error that C raised, where `invalid` stands for WEIR_EINVAL. */
    static Throwable throwable(boolean invalid, String message) {
        return invalid ? new IllegalArgumentException(message) : new IllegalStateException(message);
    }

    native void subscribe(long ops, long context, Subscriber<? super Long> subscriber);
    native void onSubscribe(long ops, long context, Subscription subscription);
    native void onNext(long ops, long context, Long item);
    native void onError(long ops, long context, Throwable error);
    native void onComplete(long ops, long context);
    native void request(long ops, long context, long count);
    native void cancel(long ops, long context);
    static native void releasePublisher(long ops, long context);
    static native void releaseSubscriber(long ops, long context);
    static native void releaseSubscription(long ops, long context);
}
