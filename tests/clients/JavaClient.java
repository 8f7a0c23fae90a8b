import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.DefaultSaslConfig;
import com.rabbitmq.client.Delivery;
import java.util.HexFormat;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import javax.net.ssl.SSLContext;

/** AMQP through RabbitMQ's Java client. all_pairs.py describes the arguments. */
final class JavaClient {
    public static void main(String[] arguments) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        factory.setHost("127.0.0.1");
        factory.setPort(Integer.parseInt(arguments[1]));
        factory.setAutomaticRecoveryEnabled(false);
        String folder = System.getenv("CERTIFICATES");
        if (folder != null) {
            for (String store : new String[] {"keyStore", "trustStore"}) {
                System.setProperty("javax.net.ssl." + store, folder + "/java.p12");
                System.setProperty("javax.net.ssl." + store + "Password", "changeit");
            }
            factory.useSslProtocol(SSLContext.getDefault());
            factory.setSaslConfig(DefaultSaslConfig.EXTERNAL);
        }
        try (Connection connection = factory.newConnection()) {
            if (arguments[0].equals("send")) {
                send(connection.createChannel(), arguments[2]);
            } else {
                receive(connection.createChannel(), Integer.parseInt(arguments[2]));
            }
        }
    }

    private static void send(Channel channel, String sender) throws Exception {
        AMQP.BasicProperties properties = new AMQP.BasicProperties.Builder()
                .contentType("application/x-test")
                .headers(Map.of("sender", sender))
                .build();
        channel.confirmSelect();
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
            byte[] body = HexFormat.of().parseHex(lines.nextLine());
            channel.basicPublish("amq.topic", "clients." + sender, properties, body);
        }
        channel.waitForConfirmsOrDie();
    }

    private static void receive(Channel channel, int count) throws Exception {
        String queue = channel.queueDeclare().getQueue();
        channel.queueBind(queue, "amq.topic", "clients.*");
        BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();
        channel.basicConsume(queue, false, (tag, delivery) -> deliveries.add(delivery), tag -> {});
        System.out.println("ready");
        for (int i = 0; i < count; i++) {
            Delivery delivery = deliveries.take();
            channel.basicAck(delivery.getEnvelope().getDeliveryTag(), false);
            System.out.println(String.join(
                    " ",
                    delivery.getEnvelope().getRoutingKey(),
                    delivery.getProperties().getContentType(),
                    delivery.getProperties().getHeaders().get("sender").toString(),
                    HexFormat.of().formatHex(delivery.getBody())));
        }
    }
}
