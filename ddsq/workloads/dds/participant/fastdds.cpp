// The C face of Fast DDS 2 and 3 that fastdds.py calls. Every QoS comes from the profile.

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/log/Log.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/dds/topic/TypeSupport.hpp>

using namespace eprosima::fastdds::dds;

#if MAJOR_VERSION >= 3
namespace rtps = eprosima::fastdds::rtps;
static int code(ReturnCode_t result) { return result; }
#else
namespace rtps = eprosima::fastrtps::rtps;
using eprosima::fastrtps::Duration_t;
static int code(ReturnCode_t result) { return result(); }
#endif

// As `Sample` in binding.py.
struct Sample {
    int64_t sequence, sent_ns;
    int16_t publisher, echoer;
    struct {
        uint32_t capacity, length;
        unsigned char* buffer;
        bool release;
    } payload;
};

// On the wire: little-endian CDR's encapsulation, the fields, the payload's length, and the payload.
static const uint32_t FIELDS_AT = 4, LENGTH_AT = 24, PAYLOAD_AT = 28;

static uint32_t size_of(const void* data) { return PAYLOAD_AT + static_cast<const Sample*>(data)->payload.length; }

static bool pack(const void* data, rtps::SerializedPayload_t& wire) {
    auto sample = static_cast<const Sample*>(data);
    if (wire.max_size < size_of(sample)) return false;
    std::memcpy(wire.data, "\0\1\0\0", FIELDS_AT);
    std::memcpy(wire.data + FIELDS_AT, sample, LENGTH_AT - FIELDS_AT);
    std::memcpy(wire.data + LENGTH_AT, &sample->payload.length, PAYLOAD_AT - LENGTH_AT);
    std::memcpy(wire.data + PAYLOAD_AT, sample->payload.buffer, sample->payload.length);
    wire.encapsulation = CDR_LE;
    wire.length = size_of(sample);
    return true;
}

static bool unpack(const rtps::SerializedPayload_t& wire, void* data) {
    auto& payload = static_cast<Sample*>(data)->payload;
    if (wire.length < PAYLOAD_AT) return false;
    std::memcpy(data, wire.data + FIELDS_AT, LENGTH_AT - FIELDS_AT);
    payload.length = wire.length - PAYLOAD_AT;
    if (payload.capacity < payload.length) {
        payload.buffer = static_cast<unsigned char*>(std::realloc(payload.buffer, payload.length));
        payload.capacity = payload.length;
    }
    std::memcpy(payload.buffer, wire.data + PAYLOAD_AT, payload.length);
    return true;
}

static void destroy(void* data) {
    std::free(static_cast<Sample*>(data)->payload.buffer);
    delete static_cast<Sample*>(data);
}

static const char TYPE_NAME[] = "ddsq::Sample";

struct SampleType : TopicDataType {
#if MAJOR_VERSION >= 3
    SampleType() {
        set_name(TYPE_NAME);
        max_serialized_type_size = PAYLOAD_AT;
    }
    bool serialize(const void* const data, rtps::SerializedPayload_t& wire, DataRepresentationId_t) override {
        return pack(data, wire);
    }
    bool deserialize(rtps::SerializedPayload_t& wire, void* data) override { return unpack(wire, data); }
    uint32_t calculate_serialized_size(const void* const data, DataRepresentationId_t) override {
        return size_of(data);
    }
    void* create_data() override { return new Sample(); }
    void delete_data(void* data) override { destroy(data); }
    bool compute_key(rtps::SerializedPayload_t&, rtps::InstanceHandle_t&, bool) override { return false; }
    bool compute_key(const void* const, rtps::InstanceHandle_t&, bool) override { return false; }
#else
    SampleType() {
        setName(TYPE_NAME);
        m_typeSize = PAYLOAD_AT;
    }
    bool serialize(void* data, rtps::SerializedPayload_t* wire) override { return pack(data, *wire); }
    bool deserialize(rtps::SerializedPayload_t* wire, void* data) override { return unpack(*wire, data); }
    std::function<uint32_t()> getSerializedSizeProvider(void* data) override {
        return [data] { return size_of(data); };
    }
    void* createData() override { return new Sample(); }
    void deleteData(void* data) override { destroy(data); }
    bool getKey(void*, rtps::InstanceHandle_t*, bool) override { return false; }
#endif
};

// Fast DDS logs some mistakes in a profile and carries on with its defaults, so its errors are counted.
struct ErrorCounter : LogConsumer {
    static inline int count = 0;
    void Consume(const Log::Entry& entry) override { count += entry.kind == Log::Kind::Error; }
};

static Topic* topic_of(DomainParticipant* participant, const char* name) {
    return participant->create_topic(name, TYPE_NAME, TOPIC_QOS_DEFAULT);
}

extern "C" {

bool load_profile(const char* path) {
    Log::RegisterConsumer(std::make_unique<ErrorCounter>());
    int failure = code(DomainParticipantFactory::get_instance()->load_XML_profiles_file(path));
    Log::Flush();
    return !failure && !ErrorCounter::count;
}

void flush_log() { Log::Flush(); }

DomainParticipant* open_participant(uint32_t domain) {
    auto participant = DomainParticipantFactory::get_instance()->create_participant(domain, PARTICIPANT_QOS_DEFAULT);
    if (participant) TypeSupport(new SampleType()).register_type(participant);
    return participant;
}

void close_participant(DomainParticipant* participant) {
    participant->delete_contained_entities();
    DomainParticipantFactory::get_instance()->delete_participant(participant);
}

// With no profile named, these take the default one, as an application does that names none.
DataWriter* open_writer(DomainParticipant* participant, const char* name, const char* profile) {
    auto publisher = participant->create_publisher(PUBLISHER_QOS_DEFAULT);
    if (profile) return publisher->create_datawriter_with_profile(topic_of(participant, name), profile);
    return publisher->create_datawriter(topic_of(participant, name), DATAWRITER_QOS_DEFAULT);
}

DataReader* open_reader(DomainParticipant* participant, const char* name, const char* profile) {
    auto subscriber = participant->create_subscriber(SUBSCRIBER_QOS_DEFAULT);
    if (profile) return subscriber->create_datareader_with_profile(topic_of(participant, name), profile);
    return subscriber->create_datareader(topic_of(participant, name), DATAREADER_QOS_DEFAULT);
}

int matched_readers(DataWriter* writer) {
    PublicationMatchedStatus status;
    writer->get_publication_matched_status(status);
    return status.current_count;
}

int matched_writers(DataReader* reader) {
    SubscriptionMatchedStatus status;
    reader->get_subscription_matched_status(status);
    return status.current_count;
}

int write_sample(DataWriter* writer, Sample* sample) { return code(writer->write(sample, HANDLE_NIL)); }

int take_samples(DataReader* reader, Sample* samples, int room, uint32_t timeout_ns) {
    SampleInfo info;
    int count = 0;
    reader->wait_for_unread_message(Duration_t(0, timeout_ns));
    while (count < room && !code(reader->take_next_sample(samples + count, &info))) count += info.valid_data;
    return count;
}
}
