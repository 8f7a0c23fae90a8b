import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DeliverCallback;

/** Takes readings from a work queue. Workers share them, and they wait there while none is running. */
final class Worker {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://localhost"));
        Channel channel = factory.newConnection().createChannel();
        boolean durable = true, exclusive = false, autoDelete = false;
        channel.queueDeclare("readings", durable, exclusive, autoDelete, null);
        // The MQTT topic sensors/hall/temperature is the key sensors.hall.temperature on amq.topic.
        channel.queueBind("readings", "amq.topic", "sensors.*.temperature");
        System.out.println("waiting for readings");

        DeliverCallback store = (consumer, delivery) -> {
            String key = delivery.getEnvelope().getRoutingKey();
            System.out.println("stored " + key + " = " + new String(delivery.getBody(), UTF_8));
            // If this worker dies before it acknowledges, another one gets the reading.
            channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
        };
        channel.basicQos(10);
        channel.basicConsume("readings", false, store, consumer -> System.exit(1));
    }
}
