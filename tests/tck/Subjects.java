import java.util.function.LongConsumer;
import org.reactivestreams.Processor;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;

/** The graphs of subjects.c. */
final class Subjects {
    static {
        System.loadLibrary("weir-tck");
        start();
    }

    /** The two halves of a weir_processor. */
    private record Pair(Bridge.Sub in, Bridge.Pub out) implements Processor<Long, Long> {
        @Override
        public void subscribe(Subscriber<? super Long> subscriber) {
            out.subscribe(subscriber);
        }

        @Override
        public void onSubscribe(Subscription subscription) {
            in.onSubscribe(subscription);
        }

        @Override
        public void onNext(Long item) {
            in.onNext(item);
        }

        @Override
        public void onError(Throwable error) {
            in.onError(error);
        }

        @Override
        public void onComplete() {
            in.onComplete();
        }
    }

    private Subjects() {}

    /** An actor that passes items on. Each of its four buffers holds `capacity`. */
    static Processor<Long, Long> identity(int capacity) {
        Bridge[] halves = new Bridge[2];
        identity(capacity, halves);
        return new Pair((Bridge.Sub)halves[0], (Bridge.Pub)halves[1]);
    }

    /** A cold publisher of 0 to `count` - 1, and then of `failure` unless that is null. */
    static Publisher<Long> range(long count, Throwable failure) {
        return range(count, failure, made -> {});
    }

    /** The same. As each source ends, `finished` is told how many items it made. */
    static native Publisher<Long> range(long count, Throwable failure, LongConsumer finished);

    private static native void identity(int capacity, Bridge[] halves);
    private static native void start();
}
