import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.GetResponse;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A topic exchange matches keys against patterns: `*` is one word, and `#` is any number of them. */
final class Topic {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://localhost"));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            channel.exchangeDeclare("shop", "topic");
            Map<String, String> queues = new LinkedHashMap<>();
            for (String pattern : List.of("orders.*.paid", "orders.eu.#")) {
                queues.put(pattern, channel.queueDeclare().getQueue());
                channel.queueBind(queues.get(pattern), "shop", pattern);
            }

            channel.confirmSelect();
            for (String key : List.of("orders.eu.paid", "orders.us.paid", "orders.eu.refund.late", "stock.eu.low")) {
                channel.basicPublish("shop", key, null, new byte[0]);
            }
            channel.waitForConfirmsOrDie();

            for (String pattern : queues.keySet()) {
                for (GetResponse got; (got = channel.basicGet(queues.get(pattern), true)) != null; ) {
                    System.out.println(pattern + ": " + got.getEnvelope().getRoutingKey());
                }
            }
        }
    }
}
