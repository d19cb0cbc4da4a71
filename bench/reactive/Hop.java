import io.reactivex.rxjava3.core.Flowable;
import io.reactivex.rxjava3.core.Scheduler;
import io.reactivex.rxjava3.schedulers.Schedulers;
import java.util.Locale;
import java.util.concurrent.ForkJoinPool;

/** Times the hop of hop.c in RxJava: java Hop PREFETCH COUNT. */
final class Hop {
    private static final long WARM_UP_NS = 800_000_000;

    private Hop() {}

    /**
     * Without subscribeOn, the range would fuse with observeOn and nothing would be handed over.
     */
    private static long sum(Scheduler pool, int prefetch, long count) {
        return Flowable.rangeLong(0, count)
            .subscribeOn(pool)
            .observeOn(pool, false, prefetch)
            .collect(() -> new long[1], (total, item) -> total[0] += item)
            .blockingGet()[0];
    }

    public static void main(String[] args) {
        int prefetch = Integer.parseInt(args[0]);
        long count = Long.parseLong(args[1]);
        int cores = Runtime.getRuntime().availableProcessors();
        Scheduler pool = Schedulers.from(
            new ForkJoinPool(cores, ForkJoinPool.defaultForkJoinWorkerThreadFactory, null, true));
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NS;) {
            sum(pool, prefetch, count / 100 + 1);
        }
        long start = System.nanoTime();
        long sum = sum(pool, prefetch, count);
        double each = (System.nanoTime() - start) / (double)count;
        System.out.printf(Locale.ROOT, "rxjava %d %.2f %d%n", prefetch, each, sum);
    }
}
