import static java.util.concurrent.TimeUnit.SECONDS;
import static org.testng.Assert.assertEquals;
import static org.testng.Assert.assertTrue;

import io.reactivex.rxjava3.core.Flowable;
import io.reactivex.rxjava3.schedulers.Schedulers;
import io.reactivex.rxjava3.subscribers.TestSubscriber;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.reactivestreams.Processor;
import org.reactivestreams.Publisher;
import org.testng.annotations.Test;

/** RxJava into weir, and weir into RxJava. */
public final class Interop {
    private static final int COUNT = 20_000;
    private static final int CAPACITY = 16;
    /** The two buffers of a range, which have the default capacity. */
    private static final int RANGE_BUFFERS = 2 * 4096;
    private static final long PATIENCE_S = 30;

    private static List<Long> numbers(long count) {
        return Flowable.rangeLong(0, count).toList().blockingGet();
    }

    private static Publisher<Long> intoWeir(Flowable<Long> source) {
        Processor<Long, Long> processor = Subjects.identity(CAPACITY);
        source.subscribeOn(Schedulers.io()).subscribe(processor);
        return processor;
    }

    /** Takes one item at a time, on another thread. */
    private static Flowable<Long> slowly(Publisher<Long> source) {
        return Flowable.fromPublisher(source).observeOn(Schedulers.single(), true, 1);
    }

    private static TestSubscriber<Long> await(Flowable<Long> source) {
        return source.test().awaitDone(PATIENCE_S, SECONDS);
    }

    @Test
    public void slowConsumerInWeirPacesRxJava() {
        AtomicLong made = new AtomicLong();
        AtomicLong lead = new AtomicLong();
        Flowable<Long> source = Flowable.rangeLong(0, COUNT).doOnNext(x -> made.set(x));
        await(slowly(intoWeir(source))
                  .doOnNext(x -> lead.accumulateAndGet(made.get() - x, Math::max)))
            .assertValueSequence(numbers(COUNT))
            .assertComplete();
        assertTrue(lead.get() <= 4 * CAPACITY + 1, "the source led by " + lead);
    }

    @Test
    public void cancelInWeirReachesRxJava() throws Exception {
        CompletableFuture<Boolean> cancelled = new CompletableFuture<>();
        Flowable<Long> source =
            Flowable.rangeLong(0, Long.MAX_VALUE).doOnCancel(() -> cancelled.complete(true));
        await(slowly(intoWeir(source)).take(100)).assertValueSequence(numbers(100));
        assertTrue(cancelled.get(PATIENCE_S, SECONDS));
    }

    @Test
    public void errorFromRxJavaFollowsItsItemsThroughWeir() {
        Exception failure = new Exception("failed on purpose");
        Flowable<Long> source = Flowable.rangeLong(0, COUNT).concatWith(Flowable.error(failure));
        await(Flowable.fromPublisher(intoWeir(source)))
            .assertValueSequence(numbers(COUNT))
            .assertError(failure);
    }

    @Test
    public void slowConsumerInRxJavaGetsEveryItem() {
        await(slowly(Subjects.range(COUNT, null)))
            .assertValueSequence(numbers(COUNT))
            .assertComplete();
    }

    @Test
    public void cancelInRxJavaReachesTheSourceThatItPaced() throws Exception {
        CompletableFuture<Long> made = new CompletableFuture<>();
        await(slowly(Subjects.range(Long.MAX_VALUE, null, made::complete)).take(COUNT))
            .assertValueSequence(numbers(COUNT));
        long surplus = made.get(PATIENCE_S, SECONDS) - COUNT;
        assertTrue(surplus <= 2 * RANGE_BUFFERS, "the source made " + surplus + " too many");
    }

    @Test
    public void errorFromWeirFollowsItsItemsIntoRxJava() {
        Exception failure = new Exception("failed on purpose");
        await(Flowable.fromPublisher(Subjects.range(COUNT, failure)))
            .assertValueSequence(numbers(COUNT))
            .assertError(failure);
    }

    @Test
    public void errorFromWeirNeedsNoDemandFromRxJava() {
        Exception failure = new Exception("failed on purpose");
        TestSubscriber<Long> subscriber = new TestSubscriber<>(3);
        Subjects.range(100, failure).subscribe(subscriber);
        subscriber.awaitDone(PATIENCE_S, SECONDS).assertError(failure);
        assertEquals(subscriber.values(), numbers(3));
    }
}
