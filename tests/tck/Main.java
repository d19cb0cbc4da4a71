import org.testng.ITestNGListener;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;

/** Runs the tests. The TCK reports a failed optional test as a skip, so each skip is checked. */
final class Main {
    private int passed;
    private int failed;
    private int skipped;

    /** The tests that the TCK skips for every implementation are named so. */
    private static boolean isUntested(ITestResult result) {
        return result.getName().startsWith("untested_");
    }

    private void fail(String what, ITestResult result) {
        System.out.println(what + ": " + result.getName());
        if (result.getThrowable() != null) {
            result.getThrowable().printStackTrace(System.out);
        }
        failed++;
    }

    private void run(Class<?> suite, int mustPass, int mustSkip) {
        TestListenerAdapter results = new TestListenerAdapter();
        TestNG testng = new TestNG(false);
        testng.setVerbose(0);
        testng.setTestClasses(new Class<?>[] {suite});
        testng.addListener((ITestNGListener)results);
        testng.run();

        results.getConfigurationFailures().forEach(result -> fail("set-up failed", result));
        results.getFailedTests().forEach(result -> fail("failed", result));
        int skips = 0;
        for (ITestResult result : results.getSkippedTests()) {
            if (isUntested(result)) {
                skips++;
            } else {
                fail("skipped", result);
            }
        }
        int passes = results.getPassedTests().size();
        System.out.printf("%s: %d of %d passed%n", suite.getSimpleName(), passes, mustPass);
        if (failed == 0 && (passes != mustPass || skips != mustSkip)) {
            System.out.printf("expected %d skips, and found %d%n", mustSkip, skips);
            failed++;
        }
        passed += passes;
        skipped += skips;
    }

    public static void main(String[] args) {
        Main interop = new Main();
        interop.run(Interop.class, 7, 0);
        Main tck = new Main();
        tck.run(Suites.Publishers.class, 31, 7);
        tck.run(Suites.Blackbox.class, 11, 15);
        tck.run(Suites.Whitebox.class, 14, 13);
        tck.run(Suites.Processors.class, 48, 20);
        System.out.printf("%d passed, %d failed, %d skipped%n", tck.passed, tck.failed,
                          tck.skipped);
        System.exit(interop.failed + tck.failed == 0 ? 0 : 1);
    }
}
