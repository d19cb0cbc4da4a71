import io.reactivex.rxjava3.core.Flowable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import org.reactivestreams.Processor;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;
import org.reactivestreams.tck.IdentityProcessorVerification;
import org.reactivestreams.tck.PublisherVerification;
import org.reactivestreams.tck.SubscriberBlackboxVerification;
import org.reactivestreams.tck.SubscriberWhiteboxVerification;
import org.reactivestreams.tck.TestEnvironment;

/** The four suites of the TCK, with none of its settings that skip or relax a test. */
public final class Suites {
    /** How long a signal may take. Only a failing test waits this long. */
    private static final long SIGNAL_MS = 10_000;
    /** How long a test listens for a signal that must not come, or between looks for an error. */
    private static final long SILENCE_MS = 100;
    /** How long a cancelled subscriber may stay referenced. Two tests always wait this long. */
    private static final long RELEASE_MS = 2_000;

    private Suites() {}

    private static TestEnvironment environment() {
        return new TestEnvironment(SIGNAL_MS, SILENCE_MS, SILENCE_MS);
    }

    /** weir_publish_cold(). */
    public static final class Publishers extends PublisherVerification<Long> {
        public Publishers() { super(environment(), RELEASE_MS); }

        @Override
        public Publisher<Long> createPublisher(long count) {
            return Subjects.range(count, null);
        }

        @Override
        public Publisher<Long> createFailedPublisher() {
            return Subjects.range(0, new IllegalStateException("failed on purpose"));
        }
    }

    /** weir_subscriber_new(), with the default capacity and a consumer that takes everything. */
    public static final class Blackbox extends SubscriberBlackboxVerification<Long> {
        public Blackbox() { super(environment()); }

        @Override
        public Long createElement(int number) {
            return (long)number;
        }

        @Override
        public Subscriber<Long> createSubscriber() {
            Processor<Long, Long> processor = Subjects.identity(0);
            Flowable.fromPublisher(processor).onErrorComplete().subscribe();
            return processor;
        }
    }

    /** weir_subscriber_new(), with a capacity of 1. The probe sees what comes out of the graph. */
    public static final class Whitebox extends SubscriberWhiteboxVerification<Long> {
        public Whitebox() { super(environment()); }

        @Override
        public Long createElement(int number) {
            return (long)number;
        }

        @Override
        public Subscriber<Long> createSubscriber(WhiteboxSubscriberProbe<Long> probe) {
            Processor<Long, Long> processor = Subjects.identity(1);
            processor.subscribe(new Subscriber<Long>() {
                @Override
                public void onSubscribe(Subscription subscription) {
                    probe.registerOnSubscribe(new SubscriberPuppet() {
                        @Override
                        public void triggerRequest(long count) {
                            subscription.request(count);
                        }

                        @Override
                        public void signalCancel() {
                            subscription.cancel();
                        }
                    });
                }

                @Override
                public void onNext(Long item) {
                    probe.registerOnNext(item);
                }

                @Override
                public void onError(Throwable error) {
                    probe.registerOnError(error);
                }

                @Override
                public void onComplete() {
                    probe.registerOnComplete();
                }
            });
            return processor;
        }
    }

    /** An actor between weir_subscriber_new() and weir_publish(). */
    public static final class Processors extends IdentityProcessorVerification<Long> {
        public Processors() { super(environment(), RELEASE_MS); }

        @Override
        public Long createElement(int number) {
            return (long)number;
        }

        @Override
        public ExecutorService publisherExecutorService() {
            return ForkJoinPool.commonPool();
        }

        @Override
        public Processor<Long, Long> createIdentityProcessor(int capacity) {
            return Subjects.identity(capacity);
        }

        @Override
        public Publisher<Long> createFailedPublisher() {
            Processor<Long, Long> processor = Subjects.identity(1);
            Flowable.<Long>error(new IllegalStateException("failed on purpose"))
                .subscribe(processor);
            return processor;
        }
    }
}
