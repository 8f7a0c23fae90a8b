import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;

/** The default exchange needs no binding: the key is the name of the queue. */
final class DefaultExchange {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://localhost"));
        try (Connection connection = factory.newConnection()) {
            Channel channel = connection.createChannel();
            // An exclusive queue goes with its connection.
            boolean durable = false, exclusive = true, autoDelete = false;
            channel.queueDeclare("greetings", durable, exclusive, autoDelete, null);

            channel.confirmSelect();
            channel.basicPublish("", "greetings", null, "hello".getBytes(UTF_8));
            channel.waitForConfirmsOrDie();

            System.out.println("greetings: " + new String(channel.basicGet("greetings", true).getBody(), UTF_8));
        }
    }
}
