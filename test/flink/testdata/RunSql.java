import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs each argument as a statement of Flink SQL, in a cluster inside this process. */
public class RunSql {
    public static void main(String[] statements) throws Exception {
        Configuration configuration = new Configuration();
        configuration.setString("execution.checkpointing.interval", "200ms");
        configuration.setString("parallelism.default", "2");
        configuration.setString("restart-strategy.type", "none");
        for (String listener : new String[] {"rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"}) {
            configuration.setString(listener, "127.0.0.1");
        }
        TableEnvironment tables = TableEnvironment.create(configuration);
        for (String statement : statements) {
            tables.executeSql(statement).await();
        }
    }
}
