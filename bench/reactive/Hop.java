import io.reactivex.rxjava3.core.Flowable;
import io.reactivex.rxjava3.core.Scheduler;
import io.reactivex.rxjava3.schedulers.Schedulers;
import java.util.Locale;
import java.util.concurrent.ForkJoinPool;

/**
 * Times one observeOn hop in RxJava: java Hop pool|threads PREFETCH COUNT.
 *
 * <p>On one pool, the two sides soon meet on a thread, after which a request emits its items
 * directly. With a thread for each side, every item and request is handed over.
 */
final class Hop {
    private static final long WARM_UP_NS = 800_000_000;

    private Hop() {}

    /**
     * Without subscribeOn, the range would fuse with observeOn and nothing would be handed over.
     */
    private static long sum(Scheduler from, Scheduler to, int prefetch, long count) {
        return Flowable.rangeLong(0, count)
            .subscribeOn(from)
            .observeOn(to, false, prefetch)
            .collect(() -> new long[1], (total, item) -> total[0] += item)
            .blockingGet()[0];
    }

    private static Scheduler pool(int threads) {
        return Schedulers.from(
            new ForkJoinPool(threads, ForkJoinPool.defaultForkJoinWorkerThreadFactory, null, true));
    }

    public static void main(String[] args) {
        int prefetch = Integer.parseInt(args[1]);
        long count = Long.parseLong(args[2]);
        boolean shared = args[0].equals("pool");
        Scheduler from = pool(shared ? Runtime.getRuntime().availableProcessors() : 1);
        Scheduler to = shared ? from : pool(1);
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NS;) {
            sum(from, to, prefetch, count / 100 + 1);
        }
        long start = System.nanoTime();
        long sum = sum(from, to, prefetch, count);
        double each = (System.nanoTime() - start) / (double)count;
        System.out.printf(Locale.ROOT, "rxjava-%s %.2f %d%n", args[0], each, sum);
    }
}
