import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses small segments and a tuned log cleaner, as hosted clusters do. */
public final class HostedPolicy implements CreateTopicPolicy {
    private static final long LEAST_SEGMENT_BYTES = 50 << 20;

    @Override
    public void validate(RequestMetadata request) {
        Map<String, String> settings = request.configs();
        String segmentBytes = settings.get("segment.bytes");
        if (segmentBytes != null && Long.parseLong(segmentBytes) < LEAST_SEGMENT_BYTES) {
            throw new PolicyViolationException("segment.bytes must be at least " + LEAST_SEGMENT_BYTES);
        }
        if (settings.containsKey("min.cleanable.dirty.ratio")) {
            throw new PolicyViolationException("min.cleanable.dirty.ratio cannot be set");
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
